from collections.abc import AsyncGenerator

from typing_extensions import Unpack

from errand._async.http import AsyncHttp
from errand._requests import Call, creation_headers, segment
from errand.types import CreatedKey, Key, KeyRequest


class AsyncKeys:
    """For a key with `manage`."""

    def __init__(self, http: AsyncHttp) -> None:
        self._http = http

    async def create(
        self, *, idempotency_key: str | None = None, **fields: Unpack[KeyRequest]
    ) -> CreatedKey:
        """Makes one key, however often the request has to be sent. Its secret is shown once."""
        call = Call("POST", "/v1/keys", headers=creation_headers(idempotency_key), json=fields)
        return await self._http.fetch(CreatedKey, call)

    def list(
        self, *, revoked: bool | None = None, limit: int | None = None, after: str | None = None
    ) -> AsyncGenerator[Key, None]:
        """By name."""
        return self._http.paginate(Key, "/v1/keys", limit, after, {"revoked": revoked})

    async def revoke(self, name: str) -> Key:
        """Cancels the key's jobs, ends its streams and pauses its schedules. Its data stays."""
        path = "/v1/keys/" + segment("The key's name", name)
        return await self._http.fetch(Key, Call("DELETE", path))
