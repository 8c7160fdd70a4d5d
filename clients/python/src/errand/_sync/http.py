# `npm run generate-python` writes this file from _async/http.py.
"""Sends requests, tries them again, and resumes streams."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace

import httpx

from errand._actions import FinalEvent
from errand._errors import ErrandError, connection_failed, not_errand
from errand._requests import Call, build_request
from errand._responses import (
    A,
    FeedEvent,
    Frame,
    FrameParser,
    JobEvent,
    Page,
    parse_json,
    read_answer,
    read_event,
    read_refusal,
    require_event_stream,
)
from errand._retry import Backoff, had_no_effect, may_pass
from errand._settings import Settings
from errand._sync import runtime
from errand.types import Job

PAGE_SIZE = 100
FEED_START_HEADER = "Errand-Feed-Start"


class Http:
    def __init__(self, settings: Settings, connections: httpx.Client) -> None:
        self.settings = settings
        self.connections = connections

    def hurried(self) -> "Http":
        """The same server, for a request that must be over in 5 s: two silent tries and a pause."""
        brief = replace(self.settings, retry_seconds=1, timeout_seconds=2)
        return Http(brief, self.connections)

    def fetch(self, kind: type[A], call: Call) -> A:
        return read_answer(kind, parse_json(self.send(call)))

    def send(self, call: Call) -> bytes:
        backoff = Backoff(self.settings, had_no_effect if call.once else may_pass)
        while True:
            try:
                with self._open(call) as response:
                    return response.read()
            except ErrandError as error:
                # A stream can be read only once.
                if not isinstance(call.content, bytes | None):
                    raise
                runtime.sleep(backoff.pause_after(error))

    def download(self, call: Call) -> Generator[bytes, None, None]:
        with self._open(call) as response:
            for chunk in response.iter_bytes():
                yield chunk

    def paginate(
        self,
        kind: type[A],
        path: str,
        limit: int | None,
        after: str | None,
        conditions: Mapping[str, object] | None = None,
    ) -> Generator[A, None, None]:
        while limit is None or limit > 0:
            size = PAGE_SIZE if limit is None else min(limit, PAGE_SIZE)
            query = {**(conditions or {}), "limit": size, "after": after}
            page = self.fetch(Page, Call("GET", path, query))
            for item in page.data:
                yield read_answer(kind, item)
            if not page.has_more or page.last_id in (None, after):
                return
            after = page.last_id
            limit = None if limit is None else limit - len(page.data)

    def events(self, path: str, after: int, follow: bool) -> Generator[JobEvent, None, None]:
        """Each event once and in order, to the final one, over as many connections as that takes."""
        backoff = Backoff(self.settings)
        while True:
            # Servers from before `follow` refuse a query that names it.
            call = Call("GET", path, {"after": after, "follow": None if follow else False})
            try:
                with self._open(call) as response, closing(_read_frames(response)) as frames:
                    for frame in frames:
                        if not frame.data:
                            backoff.reset()
                            continue
                        event = read_event(frame.data)
                        if event.id <= after:
                            continue
                        if event.id != after + 1:
                            raise self._broken(f"event {after + 1} is missing")
                        after = event.id
                        backoff.reset()
                        yield event
                        if isinstance(event, FinalEvent):
                            return
                if response.status_code == 204 or not follow:
                    return
                raise self._broken("the stream ended before the job")
            except ErrandError as error:
                runtime.sleep(backoff.pause_after(error))

    def feed(self, after: str | None) -> Generator[FeedEvent, None, None]:
        backoff = Backoff(self.settings)
        while True:
            call = Call("GET", "/v1/events", {"after": after})
            try:
                with self._open(call) as response, closing(_read_frames(response)) as frames:
                    if after is None:
                        after = response.headers.get(FEED_START_HEADER)
                        if after is None:
                            raise not_errand(f"no header {FEED_START_HEADER}")
                        yield FeedEvent(after, "ready")
                    for frame in frames:
                        after = frame.id or after
                        if frame.data or not frame.id:
                            backoff.reset()
                        if frame.type == "reset":
                            yield FeedEvent(after, "reset")
                        if frame.type == "job":
                            yield FeedEvent(after, "job", read_answer(Job, parse_json(frame.data)))
                raise self._broken("the stream ended")
            except ErrandError as error:
                runtime.sleep(backoff.pause_after(error))

    @contextmanager
    def _open(self, call: Call) -> Iterator[httpx.Response]:
        """One try. Only the server's silence is timed, never a slow reader."""
        request = build_request(self.connections, self.settings, call)
        try:
            # A followed redirect would turn a POST into a GET.
            response = self.connections.send(request, stream=True, follow_redirects=False)
            try:
                if not response.is_success:
                    response.read()
                    raise read_refusal(response)
                yield response
            finally:
                response.close()
        except httpx.RequestError as error:
            raise self._broken(str(error).rstrip(".") or type(error).__name__) from error

    def _broken(self, why: str) -> ErrandError:
        return connection_failed(self.settings.url, why)


def _read_frames(response: httpx.Response) -> Generator[Frame, None, None]:
    require_event_stream(response)
    parser = FrameParser()
    for chunk in response.iter_bytes():
        for frame in parser.feed(chunk):
            yield frame
