import inspect
import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest

from errand import ErrandError

HANG = "hang"
KEPT = []


def play(*turns):
    """A prompt to which the model gives these turns, and then "Done."."""
    return f"Play these turns: {json.dumps(turns)}"


def call(name, /, **arguments):
    return {"calls": [{"name": name, "arguments": arguments}]}


def together(*turns):
    return {"calls": [one for turn in turns for one in turn["calls"]]}


def results(client, job):
    ended = (event.data for event in client.jobs.events(job.id) if event.type == "tool.ended")
    return [(data.status, data.output) for data in ended]


@contextmanager
def refused(code, match=None):
    with pytest.raises(ErrandError, match=match) as caught:
        yield caught
    assert caught.value.code == code


class Blocking:
    """An AsyncClient, or a part of one, whose methods run to their end on a loop."""

    def __init__(self, target, loop):
        self._target, self._loop = target, loop

    def __getattr__(self, name):
        member = getattr(self._target, name)
        if not callable(member):
            return self._settle(member)
        return lambda *given, **named: self._settle(member(*given, **named))

    def _settle(self, value):
        if inspect.iscoroutine(value):
            return self._loop.run_until_complete(value)
        return self._drain(value) if inspect.isasyncgen(value) else Blocking(value, self._loop)

    def _drain(self, items):
        # The loop closes it in the end. If it were collected first, that would need a running loop.
        KEPT.append(items)

        async def take():
            return await anext(items, None)

        while (item := self._loop.run_until_complete(take())) is not None:
            yield item


class ScriptedHandler(BaseHTTPRequestHandler):
    """An answer is a status, headers and a body. None hangs up, and HANG says nothing."""

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        answer = self.server.answers.pop(0)
        if answer == HANG:
            self.rfile.read()
        elif answer:
            status, headers, body = answer
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass
