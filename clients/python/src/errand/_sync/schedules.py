# `npm run generate-python` writes this file from _async/schedules.py.
from collections.abc import Generator

from typing_extensions import Unpack

from errand._requests import Call, creation_headers, schedule_path
from errand._sync.http import Http
from errand.types import Job, Schedule, ScheduleChanges, ScheduleRequest


class Schedules:
    def __init__(self, http: Http) -> None:
        self._http = http

    def create(
        self, *, idempotency_key: str | None = None, **fields: Unpack[ScheduleRequest]
    ) -> Schedule:
        """Makes one schedule, however often the request has to be sent."""
        call = Call("POST", "/v1/schedules", headers=creation_headers(idempotency_key), json=fields)
        return self._http.fetch(Schedule, call)

    def get(self, name: str) -> Schedule:
        return self._http.fetch(Schedule, Call("GET", schedule_path(name)))

    def list(
        self, *, limit: int | None = None, after: str | None = None
    ) -> Generator[Schedule, None, None]:
        """By name."""
        return self._http.paginate(Schedule, "/v1/schedules", limit, after)

    def update(self, name: str, **changes: Unpack[ScheduleChanges]) -> Schedule:
        """Changes only the fields that are given, and of `job` too."""
        return self._http.fetch(Schedule, Call("PATCH", schedule_path(name), json=changes))

    def run(
        self, name: str, *, idempotency_key: str | None = None, traceparent: str | None = None
    ) -> Job:
        """Makes its job now and once, however often the request has to be sent."""
        headers = creation_headers(idempotency_key, traceparent)
        return self._http.fetch(Job, Call("POST", f"{schedule_path(name)}/run", headers=headers))

    def delete(self, name: str) -> None:
        """The jobs that it has made go on."""
        self._http.send(Call("DELETE", schedule_path(name), once=True))
