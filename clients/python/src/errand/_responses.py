"""Reads answers and event streams. It does no I/O, so both clients share it."""

import json
import re
import time
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import httpx
from pydantic import ValidationError

from errand._errors import ErrandError, not_errand
from errand._model import Answer
from errand.types import EVENT_CLASSES, Error, Event, Job

A = TypeVar("A", bound=Answer)


class UnknownEvent(Answer):
    """An event of a type that only a newer server knows. Its `data` is plain JSON."""

    id: int
    if TYPE_CHECKING:
        # With `str`, a type checker could no longer tell the other events apart by this field.
        type: Literal["(unknown)"]
    else:
        type: str
    job: str
    at: datetime
    data: Any


JobEvent = Event | UnknownEvent


@dataclass(frozen=True)
class FeedEvent:
    """`ready` comes first, unless the reader resumes. `reset` says that changes were missed."""

    id: str
    type: Literal["ready", "reset", "job"]
    job: Job | None = None


class Page(Answer):
    data: list[Any]
    has_more: bool
    last_id: str | None


def parse_json(text: bytes) -> Any:
    # Pydantic's own parser refuses half of a surrogate pair, which a model's text can have.
    try:
        return json.loads(text)
    except ValueError:
        raise not_errand("not JSON") from None


def read_answer(kind: type[A], value: object) -> A:
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        misfit = error.errors()[0]
        place = ".".join(map(str, misfit["loc"])) or "the body"
        raise not_errand(f"{place}: {misfit['msg']}") from None


def read_event(text: bytes) -> JobEvent:
    value = parse_json(text)
    kind = EVENT_CLASSES.get(str(value.get("type"))) if isinstance(value, dict) else None
    event: JobEvent = read_answer(kind or UnknownEvent, value)  # type: ignore[assignment]
    return event


def read_refusal(response: httpx.Response) -> ErrandError:
    status = response.status_code
    wait = _parse_retry_after(response.headers.get("Retry-After", ""))
    try:
        error = read_answer(Error, parse_json(response.content)).error
    except ErrandError:
        location = response.headers.get("Location")
        said = f"it redirects to {location}" if location else " ".join(response.text.split())[:200]
        message = f"The server answered {status}: {said or 'no reason given'}"
        return ErrandError("bad_response", message, status=status, retry_after_seconds=wait)
    return ErrandError(
        error.code, error.message, status=status, param=error.param, retry_after_seconds=wait
    )


def _parse_retry_after(header: str) -> float | None:
    if re.fullmatch(r"\d+(\.\d+)?", header):
        return float(header)
    try:
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return None


def require_event_stream(response: httpx.Response) -> None:
    is_stream = response.headers.get("Content-Type", "").startswith("text/event-stream")
    if response.status_code != 204 and not is_stream:
        raise not_errand("not an event stream")


@dataclass(frozen=True)
class Frame:
    """A server-sent event. A heartbeat is one with no data."""

    id: str
    type: str
    data: bytes


class FrameParser:
    """Splits a stream into frames. httpx's lines will not do: they also end at U+2028 in JSON."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._fields: list[tuple[bytes, bytes]] = []

    def feed(self, chunk: bytes) -> list[Frame]:
        frames = []
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line = bytes(self._line + end).removesuffix(b"\r")
            self._line.clear()
            if line:
                name, _, value = line.partition(b":")
                self._fields.append((name, value.removeprefix(b" ")))
            else:
                frames.append(self._take_frame())
        self._line += rest
        return frames

    def _take_frame(self) -> Frame:
        fields, self._fields = self._fields, []
        id, type = (dict(fields).get(name, b"").decode("latin-1") for name in (b"id", b"event"))
        return Frame(id, type, b"\n".join(value for name, value in fields if name == b"data"))
