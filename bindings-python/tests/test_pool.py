"""Pools, against the real service."""

import asyncio
import json
import urllib.request

import pytest
import snowmint
from support import TOKEN, eventually, run_forking, service


@pytest.fixture
def url():
    with service() as (_, address):
        yield address


def reply(first, count):
    return {"namespace": "5f0c", "ranges": [{"first": str(first), "count": count}]}


def test_a_pool_works_offline_and_across_restarts(tmp_path):
    options = {"path": tmp_path / "ids.pool", "token": TOKEN, "size": 100, "timeout": 20}
    with service() as (_, url), snowmint.Pool(url, **options) as pool:
        minted = [pool.next(), next(pool), eventually(pool.try_next)]
        assert pool.fill(1000) >= 1000
        assert TOKEN not in repr(pool) and url in repr(pool)
    with pytest.raises(snowmint.Closed):
        pool.next()

    with snowmint.Pool(url, **{**options, "timeout": "1s"}) as pool:
        left = pool.remaining
        assert left >= 1000
        minted += [pool.next() for _ in range(left)]
        assert len(set(minted)) == left + 3 and pool.remaining == 0
        with pytest.raises(snowmint.PoolEmpty) as raised:
            pool.next()
        assert raised.value.retryable
        with pytest.raises(snowmint.RegistryUnavailable):
            pool.fill(1)


def test_a_pool_refills_by_itself_and_fails_over(url, silent_server):
    with snowmint.Pool([f"http://{silent_server}", url], token=TOKEN, size=100, timeout=2) as pool:
        eventually(lambda: pool.remaining)
        assert len({pool.next() for _ in range(60)}) == 60
        eventually(lambda: pool.remaining > 50)


def test_a_wrong_token(url):
    with (
        snowmint.Pool(url, token="not-the-token", timeout=20) as pool,
        pytest.raises(snowmint.Unauthorized) as raised,
    ):
        pool.next()
    assert "not-the-token" not in str(raised.value)


def test_a_reply_that_came_by_another_way(url):
    request = urllib.request.Request(f"{url}/v1/ranges?count=5", b"", {"Authorization": f"Bearer {TOKEN}"})
    with urllib.request.urlopen(request) as response:
        body = response.read()
    with snowmint.Pool() as pool:
        assert [pool.add(form) for form in (body, body.decode(), json.loads(body))] == [5, 0, 0]
        assert pool.next() == int(json.loads(body)["ranges"][0]["first"])
        assert pool.remaining == 4


def test_the_async_forms(url, tmp_path):
    async def main():
        async with await snowmint.Pool.open_async(url, token=TOKEN, size=10, timeout=20) as pool:
            assert len({await pool.next_async() for _ in range(100)}) == 100
            assert await pool.fill_async(500) >= 500
        async with await snowmint.Pool.open_async(path=tmp_path / "ids.pool") as pool:
            assert await pool.add_async(reply(653247040368672769, 2)) == 2
            assert await pool.next_async() == 653247040368672769

    asyncio.run(main())


def test_forked_children_share_the_file_and_repeat_nothing(url):
    run_forking(f"""
        pool = snowmint.Pool("{url}", path="ids.pool", token="{TOKEN}", size=500, timeout=20)
        mint = lambda: [pool.next() for _ in range(1000)]
        minted = mint() + sum(in_children(4, mint), []) + mint()
        assert len(set(minted)) == 6000
    """)


def test_bad_input_loses_nothing():
    for options in [
        {"service": "ftp://127.0.0.1"},
        {"size": 0},
        {"size": -1},
        {"timeout": -1},
        {"colour": 1},
    ]:
        with pytest.raises(snowmint.InvalidConfig, match=next(iter(options))):
            snowmint.Pool(**options)
    for options in [{"service": 1}, {"size": "1"}, {"path": 1}, {"token": b"secret"}]:
        with pytest.raises(TypeError, match=next(iter(options))):
            snowmint.Pool(**options)
    with snowmint.Pool() as pool:
        pool.add(reply(100, 3))
        for rubbish in ["<html>", b"\xff", {}, reply(-1, 3)]:
            with pytest.raises(snowmint.InvalidConfig):
                pool.add(rubbish)
        with pytest.raises(TypeError, match="reply"):
            pool.add(7)
        for count in (-1, 2**62):
            with pytest.raises(snowmint.InvalidConfig, match="count"):
                pool.fill(count)
        assert [pool.next() for _ in range(3)] == [100, 101, 102]
