# `npm run generate-python` writes this file from _async/jobs.py.
import time
from collections.abc import Generator, Iterable, Mapping
from datetime import date
from typing import Any, Literal, TypeVar, overload

from typing_extensions import Unpack

from errand._actions import has_ended
from errand._requests import COPY_SECONDS, Call, creation_headers, job_path, segment
from errand._responses import FeedEvent, JobEvent
from errand._results import ResultSchema, TypedJob, parse_result, to_json_schema
from errand._settings import check_seconds
from errand._sync import runtime
from errand._sync.follow import Follower, OnApproval, OnEvent
from errand._sync.http import Http
from errand._tools import CallLedger, ToolLike, index_tools
from errand.types import (
    ActionAnswer,
    EventsToken,
    Job,
    JobFields,
    MessageFields,
    RetryRequest,
    ShownRequest,
)

T = TypeVar("T")

POLL_SECONDS = 50
"""Under the minute after which many proxies cut a silent request."""
POLL_PAUSE_SECONDS = 0.1


class Jobs:
    def __init__(self, http: Http) -> None:
        self._http = http
        self._ledger = CallLedger()

    @overload
    def run(
        self,
        prompt: str,
        *,
        result_schema: type[T],
        tools: Iterable[ToolLike] = (),
        on_approval: OnApproval | None = None,
        on_event: OnEvent | None = None,
        idempotency_key: str | None = None,
        traceparent: str | None = None,
        **fields: Unpack[JobFields],
    ) -> TypedJob[T]: ...

    @overload
    def run(
        self,
        prompt: str,
        *,
        result_schema: dict[str, Any] | None = None,
        tools: Iterable[ToolLike] = (),
        on_approval: OnApproval | None = None,
        on_event: OnEvent | None = None,
        idempotency_key: str | None = None,
        traceparent: str | None = None,
        **fields: Unpack[JobFields],
    ) -> Job: ...

    def run(
        self,
        prompt: str,
        *,
        result_schema: ResultSchema = None,
        tools: Iterable[ToolLike] = (),
        on_approval: OnApproval | None = None,
        on_event: OnEvent | None = None,
        idempotency_key: str | None = None,
        traceparent: str | None = None,
        **fields: Unpack[JobFields],
    ) -> Job:
        """Creates a job and follows it to its end, whichever that is. An interrupt cancels it."""
        offered = runtime.check_tools(index_tools(tools)).values()
        job = self.create(
            prompt,
            result_schema=result_schema,
            tools=offered,
            idempotency_key=idempotency_key,
            traceparent=traceparent,
            **fields,
        )
        try:
            ended = self.follow(job.id, tools=offered, on_approval=on_approval, on_event=on_event)
        except runtime.Interrupt:
            hurried = Jobs(self._http.hurried())
            runtime.try_last(lambda: hurried.cancel(job.id))
            raise
        return parse_result(ended, result_schema)

    def create(
        self,
        prompt: str,
        *,
        result_schema: ResultSchema = None,
        tools: Iterable[ToolLike] = (),
        idempotency_key: str | None = None,
        traceparent: str | None = None,
        **fields: Unpack[JobFields],
    ) -> Job:
        """Makes one job, however often the request has to be sent. `follow` runs its `tools`."""
        request: dict[str, object] = {"prompt": prompt, **fields}
        if result_schema is not None:
            request["result_schema"] = to_json_schema(result_schema)
        if declared := [tool.declare() for tool in index_tools(tools).values()]:
            request["caller_tools"] = [*fields.get("caller_tools", []), *declared]
        headers = creation_headers(idempotency_key, traceparent)
        extra = COPY_SECONDS if "from_session" in fields else 0
        call = Call("POST", "/v1/jobs", headers=headers, json=request, extra_seconds=extra)
        return self._http.fetch(Job, call)

    @overload
    def follow(
        self,
        id: str,
        *,
        result_schema: type[T],
        tools: Iterable[ToolLike] = (),
        on_approval: OnApproval | None = None,
        on_event: OnEvent | None = None,
    ) -> TypedJob[T]: ...

    @overload
    def follow(
        self,
        id: str,
        *,
        tools: Iterable[ToolLike] = (),
        on_approval: OnApproval | None = None,
        on_event: OnEvent | None = None,
    ) -> Job: ...

    def follow(
        self,
        id: str,
        *,
        result_schema: ResultSchema = None,
        tools: Iterable[ToolLike] = (),
        on_approval: OnApproval | None = None,
        on_event: OnEvent | None = None,
    ) -> Job:
        """Reads a job to its end and answers its actions. After an interrupt, the job goes on."""
        offered = runtime.check_tools(index_tools(tools))
        follower = Follower(self, self._ledger, offered, on_approval, on_event)
        return parse_result(follower.follow(id), result_schema)

    def message(
        self,
        id: str,
        text: str,
        *,
        idempotency_key: str | None = None,
        traceparent: str | None = None,
        **fields: Unpack[MessageFields],
    ) -> Job:
        """Sends the job a message. If it has ended, this gives a new job that follows it."""
        headers = creation_headers(idempotency_key, traceparent)
        path = f"{job_path(id)}/messages"
        call = Call("POST", path, headers=headers, json={"text": text, **fields})
        return self._http.fetch(Job, call)

    def retry(
        self,
        id: str,
        *,
        idempotency_key: str | None = None,
        traceparent: str | None = None,
        **fields: Unpack[RetryRequest],
    ) -> Job:
        """A new job from an ended job's request, in a new session unless that named one."""
        headers = creation_headers(idempotency_key, traceparent)
        path = f"{job_path(id)}/retry"
        # The original's request may have `from_session`.
        call = Call("POST", path, headers=headers, json=fields, extra_seconds=COPY_SECONDS)
        return self._http.fetch(Job, call)

    def get(self, id: str) -> Job:
        return self._http.fetch(Job, Call("GET", job_path(id)))

    def request(self, id: str) -> ShownRequest:
        """What the job was asked, without secrets or the contents of files."""
        return self._http.fetch(ShownRequest, Call("GET", f"{job_path(id)}/request"))

    def list(
        self,
        *,
        status: str | Iterable[str] | None = None,
        session: str | None = None,
        agent: str | None = None,
        model: str | None = None,
        schedule: str | None = None,
        parent: str | None = None,
        created_after: date | str | None = None,
        created_before: date | str | None = None,
        metadata: Mapping[str, str] | None = None,
        limit: int | None = None,
        after: str | None = None,
    ) -> Generator[Job, None, None]:
        """Newest first."""
        conditions = {
            "status": status if isinstance(status, str | None) else ",".join(status),
            "session": session,
            "agent": agent,
            "model": model,
            "schedule": schedule,
            "parent": parent,
            "created_after": created_after,
            "created_before": created_before,
            **{f"metadata.{name}": value for name, value in (metadata or {}).items()},
        }
        return self._http.paginate(Job, "/v1/jobs", limit, after, conditions)

    def feed(self, *, after: str | None = None) -> Generator[FeedEvent, None, None]:
        """Each job whenever its status changes, for as long as you read."""
        return self._http.feed(after)

    def events(
        self, id: str, *, after: int = 0, follow: bool = True
    ) -> Generator[JobEvent, None, None]:
        """Each event once and in order, types that this client does not know included."""
        return self._http.events(f"{job_path(id)}/events", after, follow)

    def wait(self, id: str, *, seconds: float = 3600, until: Literal["ended"] | None = None) -> Job:
        """The job once it has ended or needs an answer, or as it stands when the time is up."""
        deadline = time.monotonic() + check_seconds("seconds", seconds)
        while True:
            poll = min(max(0, deadline - time.monotonic()), POLL_SECONDS)
            query = {"wait": f"{poll:.3f}", "until": until}
            job = self._http.fetch(Job, Call("GET", job_path(id), query, extra_seconds=poll))
            needs_answer = job.status == "waiting" and job.actions and not until
            if has_ended(job) or needs_answer or time.monotonic() >= deadline:
                return job
            # A server that is stopping answers at once.
            runtime.sleep(POLL_PAUSE_SECONDS)

    def answer(self, id: str, action: str, **answer: Unpack[ActionAnswer]) -> Job:
        """Raises `conflict` if the action is settled, even by an earlier try of this very call."""
        path = f"{job_path(id)}/actions/{segment('The action id', action)}"
        return self._http.fetch(Job, Call("POST", path, json=answer))

    def cancel(self, id: str) -> Job:
        return self._http.fetch(Job, Call("POST", f"{job_path(id)}/cancel"))

    def delete(self, id: str) -> None:
        """Removes an ended job. Its session stays, with what it remembers of the job."""
        self._http.send(Call("DELETE", job_path(id), once=True))

    def diff(
        self,
        id: str,
        *,
        since: Literal["clone"] | None = None,
        path: str | None = None,
        live: bool = False,
    ) -> bytes:
        """The patch of a job, for `git apply`. It is bytes, because its files may not be UTF-8."""
        query = {"since": since, "path": path, "live": live or None}
        extra = POLL_SECONDS if live else 0
        return self._http.send(Call("GET", f"{job_path(id)}/diff", query, extra_seconds=extra))

    def token(self, id: str) -> EventsToken:
        """A URL at which a browser can read the job's events with no key."""
        return self._http.fetch(EventsToken, Call("POST", f"{job_path(id)}/token"))
