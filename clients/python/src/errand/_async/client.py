from collections.abc import AsyncGenerator
from datetime import date

import httpx
from typing_extensions import Self

from errand._async.http import AsyncHttp
from errand._async.jobs import AsyncJobs
from errand._async.keys import AsyncKeys
from errand._async.schedules import AsyncSchedules
from errand._async.sessions import AsyncFiles, AsyncSessions
from errand._requests import Call, segment
from errand._responses import Page, read_answer
from errand._settings import OnRetry, Settings, check_key_name, check_seconds, find_key, find_url
from errand.types import Agent, AgentDetails, Config, DailyUsage, LoginLink, Me, Model, Status

# Each followed job holds a connection. Under a limit, those could leave none for their own answers.
LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20)


class AsyncClient:
    """The HTTP API of a running errand.

    Args:
        url: Default: `ERRAND_URL`, else `http://127.0.0.1:5050`.
        key: Default: `ERRAND_API_KEY`, or the content of the file `ERRAND_API_KEY_FILE`.
        for_key: The name of another key, whose things the client works on, or `*` for every key.
        retry_seconds: For how long a request or a broken stream is tried again.
        timeout_seconds: For how long the server may be silent before a try counts as failed.
        on_retry: Called with the error and the seconds, before each pause between two tries.
        http_client: Your own, as for a proxy or a certificate. It is yours to close.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        for_key: str | None = None,
        retry_seconds: float = 120,
        timeout_seconds: float = 60,
        on_retry: OnRetry | None = None,
        http_client: httpx.AsyncClient | None = None,
    ) -> None:
        settings = Settings(
            url=find_url(url),
            key=find_key(key),
            for_key=check_key_name(for_key),
            retry_seconds=check_seconds("retry_seconds", retry_seconds),
            timeout_seconds=check_seconds("timeout_seconds", timeout_seconds),
            on_retry=on_retry,
        )
        self._owns_connections = http_client is None
        self._http = AsyncHttp(settings, http_client or httpx.AsyncClient(limits=LIMITS))
        self.jobs = AsyncJobs(self._http)
        self.sessions = AsyncSessions(self._http)
        self.files = AsyncFiles(self._http)
        self.keys = AsyncKeys(self._http)
        self.schedules = AsyncSchedules(self._http)

    def for_key(self, name: str) -> "AsyncClient":
        """A client for another key's things, or every key's with `*`, on the same connections."""
        options = {**vars(self._http.settings), "for_key": name}
        return AsyncClient(**options, http_client=self._http.connections)

    async def me(self) -> Me:
        """The key's rights, its limits and what is left of them."""
        return await self._http.fetch(Me, Call("GET", "/v1/me"))

    async def login_link(self) -> LoginLink:
        """A link that signs a browser in to the console as this key, once."""
        return await self._http.fetch(LoginLink, Call("POST", "/v1/login/link"))

    async def status(self) -> Status:
        """For admins: the workers, the providers, Redis and the disk."""
        return await self._http.fetch(Status, Call("GET", "/v1/status"))

    async def config(self) -> Config:
        """For admins: the settings, providers and models in force, without secrets."""
        return await self._http.fetch(Config, Call("GET", "/v1/config"))

    async def agent(self, name: str) -> AgentDetails:
        """Its settings, tools and MCP servers."""
        path = f"/v1/agents/{segment('The agent name', name)}"
        return await self._http.fetch(AgentDetails, Call("GET", path))

    def agents(
        self, *, limit: int | None = None, after: str | None = None
    ) -> AsyncGenerator[Agent, None]:
        return self._http.paginate(Agent, "/v1/agents", limit, after)

    def models(
        self, *, limit: int | None = None, after: str | None = None
    ) -> AsyncGenerator[Model, None]:
        return self._http.paginate(Model, "/v1/models", limit, after)

    async def usage(
        self, *, from_: date | str | None = None, to: date | str | None = None
    ) -> AsyncGenerator[DailyUsage, None]:
        """Tokens and cost by UTC day and model, newest first. Default: the last 30 days."""
        page = await self._http.fetch(Page, Call("GET", "/v1/usage", {"from": from_, "to": to}))
        for item in page.data:
            yield read_answer(DailyUsage, item)

    async def aclose(self) -> None:
        if self._owns_connections:
            await self._http.connections.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
