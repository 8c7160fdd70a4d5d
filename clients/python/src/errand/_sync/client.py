# `npm run generate-python` writes this file from _async/client.py.
from collections.abc import Generator
from datetime import date

import httpx
from typing_extensions import Self

from errand._requests import Call, segment
from errand._responses import Page, read_answer
from errand._settings import OnRetry, Settings, check_key_name, check_seconds, find_key, find_url
from errand._sync.http import Http
from errand._sync.jobs import Jobs
from errand._sync.keys import Keys
from errand._sync.schedules import Schedules
from errand._sync.sessions import Files, Sessions
from errand.types import Agent, AgentDetails, Config, DailyUsage, LoginLink, Me, Model, Status

# Each followed job holds a connection. Under a limit, those could leave none for their own answers.
LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20)


class Client:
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
        http_client: httpx.Client | None = None,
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
        self._http = Http(settings, http_client or httpx.Client(limits=LIMITS))
        self.jobs = Jobs(self._http)
        self.sessions = Sessions(self._http)
        self.files = Files(self._http)
        self.keys = Keys(self._http)
        self.schedules = Schedules(self._http)

    def for_key(self, name: str) -> "Client":
        """A client for another key's things, or every key's with `*`, on the same connections."""
        options = {**vars(self._http.settings), "for_key": name}
        return Client(**options, http_client=self._http.connections)

    def me(self) -> Me:
        """The key's rights, its limits and what is left of them."""
        return self._http.fetch(Me, Call("GET", "/v1/me"))

    def login_link(self) -> LoginLink:
        """A link that signs a browser in to the console as this key, once."""
        return self._http.fetch(LoginLink, Call("POST", "/v1/login/link"))

    def status(self) -> Status:
        """For admins: the workers, the providers, Redis and the disk."""
        return self._http.fetch(Status, Call("GET", "/v1/status"))

    def config(self) -> Config:
        """For admins: the settings, providers and models in force, without secrets."""
        return self._http.fetch(Config, Call("GET", "/v1/config"))

    def agent(self, name: str) -> AgentDetails:
        """Its settings, tools and MCP servers."""
        path = f"/v1/agents/{segment('The agent name', name)}"
        return self._http.fetch(AgentDetails, Call("GET", path))

    def agents(
        self, *, limit: int | None = None, after: str | None = None
    ) -> Generator[Agent, None, None]:
        return self._http.paginate(Agent, "/v1/agents", limit, after)

    def models(
        self, *, limit: int | None = None, after: str | None = None
    ) -> Generator[Model, None, None]:
        return self._http.paginate(Model, "/v1/models", limit, after)

    def usage(
        self, *, from_: date | str | None = None, to: date | str | None = None
    ) -> Generator[DailyUsage, None, None]:
        """Tokens and cost by UTC day and model, newest first. Default: the last 30 days."""
        page = self._http.fetch(Page, Call("GET", "/v1/usage", {"from": from_, "to": to}))
        for item in page.data:
            yield read_answer(DailyUsage, item)

    def close(self) -> None:
        if self._owns_connections:
            self._http.connections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
