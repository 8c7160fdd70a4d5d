"""All that is particular to asyncio. `_sync/runtime.py` has the same names for blocking code."""

import asyncio
import inspect
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import IO, Any, TypeAlias, TypeVar

from errand._errors import ErrandError
from errand._requests import read_chunks
from errand._tools import Tool

T = TypeVar("T")

MaybeAwaitable: TypeAlias = T | Awaitable[T]
Content = str | bytes | IO[bytes] | Iterable[bytes] | AsyncIterable[bytes]
Interrupt = asyncio.CancelledError

sleep = asyncio.sleep


def check_tools(tools: dict[str, Tool]) -> dict[str, Tool]:
    """Both plain and async functions can be called here."""
    return tools


async def call_inline(function: Callable[[], MaybeAwaitable[T]]) -> T:
    return await _resolve(function())


async def call_aside(function: Callable[[], MaybeAwaitable[T]]) -> T:
    """In a task of its own, so that a `CancelledError` from within is a failure like any other."""
    call = asyncio.create_task(_call_without_blocking(function))
    try:
        await asyncio.wait([call])
    except asyncio.CancelledError:
        call.cancel()
        await asyncio.gather(call, return_exceptions=True)
        raise
    if call.cancelled():
        raise RuntimeError("Something that the function waited for was cancelled.")
    return call.result()


async def _call_without_blocking(function: Callable[[], MaybeAwaitable[T]]) -> T:
    def call_in_thread() -> MaybeAwaitable[T]:
        try:
            return function()
        except StopIteration as error:
            # A future cannot hold this one, and before Python 3.12 it would never end.
            raise RuntimeError("The function raised StopIteration.") from error

    if inspect.iscoroutinefunction(function):
        return await call_inline(function)
    return await _resolve(await asyncio.to_thread(call_in_thread))


async def _resolve(value: MaybeAwaitable[T]) -> T:
    return await value if isinstance(value, Awaitable) else value


async def wait_for(future: Future[T]) -> T:
    return await asyncio.wrap_future(future)


async def try_last(work: Callable[[], Awaitable[object]]) -> None:
    """Tries some work on the way out. It goes on even if the task is cancelled once more."""

    async def attempt() -> None:
        with suppress(ErrandError):
            await work()

    await asyncio.shield(attempt())


def to_stream(content: Iterable[bytes] | AsyncIterable[bytes]) -> AsyncIterable[bytes]:
    return content if isinstance(content, AsyncIterable) else _read_aside(content)


async def _read_aside(content: Iterable[bytes]) -> AsyncIterator[bytes]:
    chunks = read_chunks(content)
    while (chunk := await asyncio.to_thread(next, chunks, None)) is not None:
        yield chunk


class Answers:
    """Answers actions one at a time, while the events go on: one may say that an action is settled."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def during(self, read: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Runs `read`, unless an answer fails first. No answer outlives it."""
        reading = asyncio.create_task(read())
        try:
            ends: list[asyncio.Future[Any]] = [reading, self._failure]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            if self._failure.done():
                self._failure.result()
            return reading.result()
        finally:
            tasks = [reading, *self._tasks.values()]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def start(self, action: str, answer: Callable[[], Awaitable[None]]) -> None:
        async def take_turn() -> None:
            try:
                async with self._turn:
                    await answer()
            except Exception as error:
                if not self._failure.done():
                    self._failure.set_exception(error)

        task = self._tasks[action] = asyncio.create_task(take_turn())
        task.add_done_callback(lambda _: self._tasks.pop(action, None))

    def drop(self, action: str) -> None:
        if task := self._tasks.get(action):
            task.cancel()
