"""All that is particular to blocking code. `_async/runtime.py` has the same names for asyncio."""

import inspect
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import IO, Annotated, TypeVar

from errand._errors import ErrandError, invalid_option
from errand._requests import read_chunks
from errand._tools import Tool

T = TypeVar("T")

MaybeAwaitable = Annotated[T, "Nothing is awaited here"]
Content = str | bytes | IO[bytes] | Iterable[bytes]
Interrupt = KeyboardInterrupt

sleep = time.sleep
to_stream = read_chunks


def check_tools(tools: dict[str, Tool]) -> dict[str, Tool]:
    for name, tool in tools.items():
        if inspect.iscoroutinefunction(tool.function):
            raise invalid_option(f"The tool {name} is an async function, which needs AsyncClient.")
    return tools


def call_inline(function: Callable[[], T]) -> T:
    value = function()
    if inspect.iscoroutine(value):
        value.close()
        raise TypeError(f"{value.__name__} is an async function, which needs AsyncClient.")
    return value


call_aside = call_inline


def wait_for(future: Future[T]) -> T:
    return future.result()


def try_last(work: Callable[[], object]) -> None:
    with suppress(ErrandError):
        work()


class Answers:
    """Answers each action in the caller's own thread, before the next event is read."""

    def during(self, read: Callable[[], T]) -> T:
        return read()

    def start(self, action: str, answer: Callable[[], None]) -> None:
        answer()

    def drop(self, action: str) -> None:
        """No answer is under way while an event is read."""
