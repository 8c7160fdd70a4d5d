"""Builds requests. It does no I/O, so both clients share it."""

import json
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Any, Literal
from urllib.parse import quote

import httpx
from pydantic_core import to_jsonable_python

from errand._errors import invalid_option
from errand._settings import Settings, check_header

COPY_SECONDS = 600
"""The longest that the server makes a request wait for a copy of a session."""
CHUNK_BYTES = 64 * 1024


@dataclass(frozen=True)
class Call:
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
    path: str
    query: Mapping[str, object] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    json: Mapping[str, object] | None = field(default=None, repr=False)
    content: Any = field(default=None, repr=False)
    extra_seconds: float = 0
    """The time that the server may rightly take before it answers."""
    once: bool = False
    """Doing it twice could do harm, so it is sent again only if it surely had no effect."""


def build_request(
    http: httpx.Client | httpx.AsyncClient, settings: Settings, call: Call
) -> httpx.Request:
    query = {"key": settings.for_key, **call.query}
    headers = {"Authorization": f"Bearer {settings.key}", **call.headers}
    if call.json is not None:
        headers["Content-Type"] = "application/json"
    silence = settings.timeout_seconds
    return http.build_request(
        call.method,
        settings.url + call.path,
        params={name: _to_text(value) for name, value in query.items() if value is not None},
        headers=headers,
        content=call.content if call.json is None else _to_json(call.json),
        timeout=httpx.Timeout(silence, read=silence + call.extra_seconds),
    )


def creation_headers(idempotency_key: str | None, traceparent: str | None = None) -> dict[str, str]:
    """With these, a request has one effect however often it has to be sent."""
    key = str(uuid.uuid4()) if idempotency_key is None else idempotency_key
    headers = {"Idempotency-Key": check_header("The idempotency key", key)}
    # The server ignores a malformed one, so one that no header can hold is ignored too.
    if traceparent and re.fullmatch(r"[!-~]+", traceparent.strip()):
        headers["traceparent"] = traceparent.strip()
    return headers


def segment(what: str, name: str) -> str:
    """A URL drops `.` and `..`, and would then name another route."""
    if not isinstance(name, str):
        raise invalid_option(f"{what} must be a string, not {type(name).__name__}.")
    if name in ("", ".", "..") or re.search("[\ud800-\udfff]", name):
        raise invalid_option(f"{name!r} is not a valid name.")
    return quote(name, safe="")


def job_path(id: str) -> str:
    return f"/v1/jobs/{segment('The job id', id)}"


def session_path(name: str) -> str:
    return f"/v1/sessions/{segment('The session name', name)}"


def schedule_path(name: str) -> str:
    return f"/v1/schedules/{segment('The schedule name', name)}"


def file_path(session: str, path: str) -> str:
    if not isinstance(path, str):
        raise invalid_option(f"The path must be a string, not {type(path).__name__}.")
    names = [name for name in path.split("/") if name not in ("", ".")]
    if path.startswith("/") or ".." in names:
        raise invalid_option('The path must be relative to the workspace, without "..".')
    if not names or path.endswith("/"):
        raise invalid_option("The path must name a file.")
    return "/".join([session_path(session), "files", *(segment("The path", n) for n in names)])


def read_chunks(content: Iterable[bytes]) -> Iterator[bytes]:
    """Given a file, httpx would announce its size on disk, even if it is partly read or gzipped."""
    read = getattr(content, "read", None)
    yield from iter(partial(read, CHUNK_BYTES), b"") if read else content


def _to_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date) else str(value)


def _to_json(fields: Mapping[str, object]) -> str:
    # `with_` stands for `with`, which Python reserves.
    named = {name.removesuffix("_"): value for name, value in fields.items()}
    try:
        return json.dumps(named, allow_nan=False, separators=(",", ":"), default=to_jsonable_python)
    except (TypeError, ValueError) as error:
        raise invalid_option(f"The request cannot be written as JSON: {error}") from error
