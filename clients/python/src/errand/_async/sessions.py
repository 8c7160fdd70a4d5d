"""Sessions, and the files in their workspaces."""

from collections.abc import AsyncGenerator
from io import TextIOBase
from os import PathLike

from typing_extensions import Unpack

from errand._async import runtime
from errand._async.http import AsyncHttp
from errand._errors import invalid_option
from errand._requests import COPY_SECONDS, Call, file_path, session_path
from errand.types import File, Memory, Message, Session, SessionRequest

UPLOAD_SECONDS = 3600
"""The server waits as long for a request."""


class AsyncSessions:
    def __init__(self, http: AsyncHttp) -> None:
        self._http = http

    async def create(self, **fields: Unpack[SessionRequest]) -> Session:
        # A repeat with a name would be a conflict. Without one, the spare session expires.
        once = "name" in fields
        extra = COPY_SECONDS if "from_session" in fields else 0
        call = Call("POST", "/v1/sessions", json=fields, once=once, extra_seconds=extra)
        return await self._http.fetch(Session, call)

    async def get(self, name: str) -> Session:
        return await self._http.fetch(Session, Call("GET", session_path(name)))

    def list(
        self, *, titled: bool = False, limit: int | None = None, after: str | None = None
    ) -> AsyncGenerator[Session, None]:
        """Newest first. With `titled`, only those that have a title."""
        return self._http.paginate(
            Session, "/v1/sessions", limit, after, {"titled": titled or None}
        )

    async def clear(self, name: str) -> Session:
        """Erases its history and memory, and keeps its files and jobs."""
        call = Call("DELETE", f"{session_path(name)}/messages", once=True)
        return await self._http.fetch(Session, call)

    async def delete(self, name: str) -> Session:
        """Cancels its jobs and erases all that it stored."""
        return await self._http.fetch(Session, Call("DELETE", session_path(name), once=True))

    def messages(
        self, name: str, *, limit: int | None = None, after: str | None = None
    ) -> AsyncGenerator[Message, None]:
        """The whole history, newest first."""
        return self._http.paginate(Message, f"{session_path(name)}/messages", limit, after)

    async def memory(self, name: str) -> Memory:
        return await self._http.fetch(Memory, Call("GET", f"{session_path(name)}/memory"))

    async def distill(self, name: str) -> None:
        """Has a new summary made in the background."""
        await self._http.send(Call("POST", f"{session_path(name)}/memory"))


class AsyncFiles:
    def __init__(self, http: AsyncHttp) -> None:
        self._http = http

    def list(
        self,
        session: str,
        *,
        prefix: str | None = None,
        shallow: bool = False,
        limit: int | None = None,
        after: str | None = None,
    ) -> AsyncGenerator[File, None]:
        """By path. With `shallow`, a folder is one entry."""
        path = f"{session_path(session)}/files"
        return self._http.paginate(
            File, path, limit, after, {"prefix": prefix, "shallow": shallow or None}
        )

    def archive(self, session: str, *, prefix: str | None = None) -> AsyncGenerator[bytes, None]:
        """A zip of the files that `list` gives. It is tried once."""
        path = f"{session_path(session)}/archive"
        return self._http.download(Call("GET", path, {"prefix": prefix}))

    async def read(self, session: str, path: str) -> bytes:
        return await self._http.send(Call("GET", file_path(session, path)))

    async def read_text(self, session: str, path: str, *, encoding: str = "utf-8-sig") -> str:
        return (await self.read(session, path)).decode(encoding)

    def stream(self, session: str, path: str) -> AsyncGenerator[bytes, None]:
        """For a file too large to hold. It is tried once."""
        return self._http.download(Call("GET", file_path(session, path)))

    async def write(self, session: str, path: str, content: runtime.Content) -> File:
        """Makes the session if need be. An open file or a stream is tried once."""
        body: object
        if isinstance(content, str):
            body = content.encode()
        elif isinstance(content, bytes | bytearray | memoryview):
            body = bytes(content)
        elif isinstance(content, PathLike | TextIOBase):
            raise invalid_option('To upload a file, open it with "rb" and pass that.')
        else:
            body = runtime.to_stream(content)
        call = Call("PUT", file_path(session, path), content=body, extra_seconds=UPLOAD_SECONDS)
        return await self._http.fetch(File, call)

    async def delete(self, session: str, path: str) -> None:
        await self._http.send(Call("DELETE", file_path(session, path), once=True))
