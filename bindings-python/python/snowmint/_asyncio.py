"""The async forms of the calls that can wait.

Those of the compiled classes are added to them here. A subclass would slow every `next()` down.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, TypeVar

from . import _native
from ._native import Counter, Generator, Pool

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._native import _PoolOptions, _Reply, _Service
    from ._reports import Namespace
    from ._settings import Settings

T = TypeVar("T")


async def _finish(call: _native.Call[T]) -> T:
    # Imported late, since it takes longer than all of Snowmint.
    from asyncio import sleep

    while True:
        delay, result = call.advance()
        if delay is None:
            return result
        await sleep(delay)


async def next_async() -> int:
    """`next()`, without blocking the event loop."""
    ready = _native.try_next()
    return (await _finish(_native.minting(1)))[0] if ready is None else ready


async def next_batch_async(count: int) -> list[int]:
    """`next_batch()`, without blocking the event loop."""
    return await _finish(_native.minting(count))


async def configure_async(**settings: Unpack[Settings]) -> None:
    """`configure()`, without blocking the event loop."""
    await _finish(_native.configuring(settings))


async def close_async() -> None:
    """`close()`, without blocking the event loop."""
    await _finish(_native.closing())


async def create_namespace_async(**settings: Unpack[Settings]) -> Namespace:
    """`create_namespace()`, without blocking the event loop."""
    return await _finish(_native.creating_namespace(settings))


async def create_counter_async(
    name: str, start: int = 1, end: int | None = None, **settings: Unpack[Settings]
) -> bool:
    """`create_counter()`, without blocking the event loop."""
    return await _finish(_native.creating_counter(name, start, end, settings))


def _methods_of(*classes: type) -> Callable[[T], T]:
    def add(methods: T) -> T:
        for name, method in vars(methods).items():
            if callable(method) or isinstance(method, staticmethod):
                for target in classes:
                    setattr(target, name, method)
        return methods

    return add


@_methods_of(Generator, Counter, Pool)
class _Source:
    async def next_async(self: Any) -> int:
        """`next()`, without blocking the event loop."""
        ready: int | None = self.try_next()
        if ready is not None:
            return ready
        batch: list[int] = await _finish(self._minting(1))
        return batch[0]

    async def close_async(self: Any) -> None:
        """`close()`, without blocking the event loop."""
        await _finish(self._closing())

    async def __aenter__(self: T) -> T:
        return self

    async def __aexit__(self: Any, *exception: object) -> None:
        await self.close_async()


@_methods_of(Generator, Counter)
class _Batches:
    async def next_batch_async(self: Any, count: int) -> list[int]:
        """`next_batch()`, without blocking the event loop."""
        call: _native.Call[list[int]] = self._minting(count)
        return await _finish(call)


@_methods_of(Generator)
class _Generator:
    @staticmethod
    async def open_async(**settings: Unpack[Settings]) -> Generator:
        """`Generator()`, without blocking the event loop."""
        return await _finish(Generator._opening(settings))


@_methods_of(Counter)
class _Counter:
    @staticmethod
    async def open_async(name: str, **settings: Unpack[Settings]) -> Counter:
        """`Counter()`, without blocking the event loop."""
        return await _finish(Counter._opening(name, settings))


@_methods_of(Pool)
class _Pool:
    @staticmethod
    async def open_async(service: _Service = None, **options: Unpack[_PoolOptions]) -> Pool:
        """`Pool()`, without blocking the event loop."""
        return await _finish(Pool._opening(service, options))

    async def fill_async(self: Any, count: int) -> int:
        """`fill()`, without blocking the event loop."""
        call: _native.Call[int] = self._filling(count)
        return await _finish(call)

    async def add_async(self: Any, reply: _Reply) -> int:
        """`add()`, without blocking the event loop."""
        call: _native.Call[int] = self._adding(reply)
        return await _finish(call)
