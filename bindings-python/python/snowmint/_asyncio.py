"""The async forms of the functions that can wait."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from . import _native

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._reports import Namespace
    from ._settings import Settings

T = TypeVar("T")


async def finish(call: _native.Call[T]) -> T:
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
    return (await finish(_native.minting(1)))[0] if ready is None else ready


async def next_batch_async(count: int) -> list[int]:
    """`next_batch()`, without blocking the event loop."""
    return await finish(_native.minting(count))


async def configure_async(**settings: Unpack[Settings]) -> None:
    """`configure()`, without blocking the event loop."""
    await finish(_native.configuring(settings))


async def close_async() -> None:
    """`close()`, without blocking the event loop."""
    await finish(_native.closing())


async def create_namespace_async(**settings: Unpack[Settings]) -> Namespace:
    """`create_namespace()`, without blocking the event loop."""
    return await finish(_native.creating_namespace(settings))


async def create_counter_async(
    name: str, start: int = 1, end: int | None = None, **settings: Unpack[Settings]
) -> bool:
    """`create_counter()`, without blocking the event loop."""
    return await finish(_native.creating_counter(name, start, end, settings))
