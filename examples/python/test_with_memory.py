"""How an application's tests get IDs without touching a registry or the disk.

pytest test_with_memory.py
"""

from collections.abc import Iterator

import pytest
import snowmint


@pytest.fixture(autouse=True)
def ids_in_memory() -> Iterator[None]:
    snowmint.configure(registry="memory")
    yield
    snowmint.close()


def place_order(item: str) -> tuple[int, str]:
    """The code under test, which knows nothing of the fixture."""
    return snowmint.next(), item


def test_later_orders_sort_later() -> None:
    first, second = place_order("tea"), place_order("cups")
    assert first < second
    assert snowmint.status().issued == 2
