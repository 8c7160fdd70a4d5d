"""test/python.test.ts starts errand, and passes its address. Most tests run on both clients."""

import asyncio
import inspect
import threading
from http.server import ThreadingHTTPServer

import httpx
import pytest
from support import Blocking, ScriptedHandler

from errand import AsyncClient, Client


@pytest.fixture(params=["sync", "async"])
def flavour(request):
    return request.param


@pytest.fixture
def connect(flavour):
    """Makes clients that a test can use without `await`, whichever their flavour."""
    loop = asyncio.new_event_loop()
    # Loading certificates takes longer than most tests, which need none.
    http = (httpx.Client if flavour == "sync" else httpx.AsyncClient)(verify=False)

    def make(*given, **options):
        if flavour == "sync":
            return Client(*given, **options, http_client=http)
        return Blocking(AsyncClient(*given, **options, http_client=http), loop)

    yield make
    loop.run_until_complete(loop.shutdown_asyncgens())
    closing = http.close() if flavour == "sync" else http.aclose()
    if inspect.isawaitable(closing):
        loop.run_until_complete(closing)
    loop.close()


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture
def server():
    """A server on loopback that gives its `answers` in turn, and notes its `requests`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedHandler) as scripted:
        scripted.answers, scripted.requests = [], []
        scripted.url = f"http://127.0.0.1:{scripted.server_port}"
        threading.Thread(target=scripted.serve_forever, args=[0.005]).start()
        yield scripted
        scripted.shutdown()
