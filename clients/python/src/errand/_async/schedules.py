from collections.abc import AsyncGenerator

from typing_extensions import Unpack

from errand._async.http import AsyncHttp
from errand._requests import Call, creation_headers, schedule_path
from errand.types import Job, Schedule, ScheduleChanges, ScheduleRequest


class AsyncSchedules:
    def __init__(self, http: AsyncHttp) -> None:
        self._http = http

    async def create(
        self, *, idempotency_key: str | None = None, **fields: Unpack[ScheduleRequest]
    ) -> Schedule:
        """Makes one schedule, however often the request has to be sent."""
        call = Call("POST", "/v1/schedules", headers=creation_headers(idempotency_key), json=fields)
        return await self._http.fetch(Schedule, call)

    async def get(self, name: str) -> Schedule:
        return await self._http.fetch(Schedule, Call("GET", schedule_path(name)))

    def list(
        self, *, limit: int | None = None, after: str | None = None
    ) -> AsyncGenerator[Schedule, None]:
        """By name."""
        return self._http.paginate(Schedule, "/v1/schedules", limit, after)

    async def update(self, name: str, **changes: Unpack[ScheduleChanges]) -> Schedule:
        """Changes only the fields that are given, and of `job` too."""
        return await self._http.fetch(Schedule, Call("PATCH", schedule_path(name), json=changes))

    async def run(
        self, name: str, *, idempotency_key: str | None = None, traceparent: str | None = None
    ) -> Job:
        """Makes its job now and once, however often the request has to be sent."""
        headers = creation_headers(idempotency_key, traceparent)
        return await self._http.fetch(
            Job, Call("POST", f"{schedule_path(name)}/run", headers=headers)
        )

    async def delete(self, name: str) -> None:
        """The jobs that it has made go on."""
        await self._http.send(Call("DELETE", schedule_path(name), once=True))
