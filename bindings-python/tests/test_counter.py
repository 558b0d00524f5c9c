from concurrent.futures import ThreadPoolExecutor

import pytest
import snowmint
from support import eventually, run_forking


def test_a_counter_runs_from_its_start_to_its_end():
    assert snowmint.create_counter("orders", start=1000, end=1004) is True
    with snowmint.Counter("orders") as orders:
        assert (orders.name, repr(orders)) == ("orders", "<snowmint.Counter name='orders'>")
        assert [orders.next(), next(orders), eventually(orders.try_next)] == [1000, 1001, 1002]
        assert snowmint.create_counter("orders", start=1000, end=1004) is False
        assert orders.next_batch(2) == [1003, 1004]
        with pytest.raises(snowmint.CounterExhausted, match="1004"):
            orders.next()
    with pytest.raises(snowmint.Closed):
        orders.next()


def test_a_counter_starts_at_one_and_can_reach_the_largest_id():
    snowmint.create_counter("low")
    snowmint.create_counter("high", start=2**63 - 1)
    assert [snowmint.Counter(name).next() for name in ("low", "high")] == [1, 2**63 - 1]


def test_threads_get_every_number_once():
    snowmint.create_counter("orders")
    with snowmint.Counter("orders", registry_timeout=20) as orders, ThreadPoolExecutor(4) as threads:
        results = threads.map(
            lambda _: [orders.next() for _ in range(5000)] + orders.next_batch(70_000), range(4)
        )
        assert len(set().union(*results)) == 300_000


def test_a_forked_child_takes_its_own_block():
    snowmint.create_counter("orders")
    run_forking("""
        orders = snowmint.Counter("orders", registry_timeout=20)
        numbers = [orders.next()]
        numbers += sum(in_children(4, lambda: orders.next_batch(1000)), []) + orders.next_batch(1000)
        assert len(set(numbers)) == 5001
    """)


def test_bad_counters():
    for name, start, end in [
        ("../up", 1, None),
        ("c", -1, None),
        ("c", 2**63, None),
        ("c", 5, 4),
        ("c", 1, 2**70),
    ]:
        with pytest.raises(snowmint.InvalidConfig):
            snowmint.create_counter(name, start, end)
    with pytest.raises(TypeError, match="start must be an int"):
        snowmint.create_counter("c", "1")
    with pytest.raises(TypeError):
        snowmint.Counter(7)
    with pytest.raises(snowmint.InvalidConfig, match="colour"):
        snowmint.Counter("c", colour="red")


def test_a_batch_that_would_cross_the_end_takes_nothing():
    snowmint.create_counter("seats", end=100_000)
    with snowmint.Counter("seats") as seats:
        with pytest.raises(snowmint.CounterExhausted, match="100000 numbers left"):
            seats.next_batch(100_001)
        assert seats.next_batch(100_000) == list(range(1, 100_001))
