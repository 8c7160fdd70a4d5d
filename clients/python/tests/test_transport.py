"""Servers that are newer, broken or not errand at all, and options that are wrong."""

import io
import json
import pickle
from pathlib import Path

import pytest
from support import HANG, refused

from errand import Client, UnknownEvent
from errand._responses import FrameParser

SESSION = {
    "id": "ses_1",
    "name": "a",
    "ttl_seconds": None,
    "distill": False,
    "active_job": None,
    "created_at": "2030-01-01T00:00:00Z",
    "used_at": "2030-01-01T00:00:00Z",
}


def stream(*events):
    frames = (
        {"id": id, "type": type, "job": "job_1", "at": "2030-01-01T00:00:00Z", "data": data}
        for id, type, data in events
    )
    body = "".join(f"data: {json.dumps(frame)}\n\n" for frame in frames)
    return 200, {"Content-Type": "text/event-stream"}, body


def test_what_a_newer_server_adds_is_kept(connect, server):
    resolved = {"id": "act_1", "outcome": "postponed", "until": "later"}
    server.answers += [stream((1, "job.dreamt", {"of": "sheep"}), (2, "action.resolved", resolved))]
    new, known = connect(server.url).jobs.events("job_1", follow=False)
    assert (type(new), new.data) == (UnknownEvent, {"of": "sheep"})
    assert (known.data.outcome, known.data.until) == ("postponed", "later")


def test_a_stream_with_a_double_or_a_gap_is_mended(connect, server):
    def numbered(*ids):
        return stream(*((id, "job.queued", {}) for id in ids))

    server.answers += [numbered(1, 1, 3), numbered(2, 3), (204, {}, "")]
    assert [event.id for event in connect(server.url).jobs.events("job_1")] == [1, 2, 3]
    assert [request.path.split("=")[1] for request in server.requests] == ["0", "1", "3"]


def test_the_feed_resumes_where_it_began(connect, server):
    headers = {"Content-Type": "text/event-stream", "Errand-Feed-Start": "1-1"}
    server.answers += [(200, headers, ""), (200, headers, "id: 2-0\nevent: reset\ndata: {}\n\n")]
    feed = connect(server.url).jobs.feed()
    assert [(e.id, e.type) for e in (next(feed), next(feed))] == [
        ("1-1", "ready"),
        ("2-0", "reset"),
    ]
    assert server.requests[1].path == "/v1/events?after=1-1"


def test_frames_may_be_cut_anywhere():
    text = "id: 1\r\nevent: a\r\ndata: é\r\ndata:b\r\n\r\n:\n\ndata: unfinished".encode()
    for cut in range(len(text)):
        parser = FrameParser()
        frames = parser.feed(text[:cut]) + parser.feed(text[cut:])
        assert [(f.id, f.type, f.data.decode()) for f in frames] == [
            ("1", "a", "é\nb"),
            ("", "", ""),
        ]


def test_a_list_is_read_page_by_page(connect, server):
    page = {"data": [SESSION] * 100, "has_more": True, "last_id": "ses_1"}
    server.answers += [(200, {}, page), (200, {}, {**page, "data": [SESSION], "last_id": "ses_2"})]
    assert len(list(connect(server.url).sessions.list(limit=101))) == 101
    assert server.requests[1].path == "/v1/sessions?limit=1&after=ses_1"


def test_retries_keep_their_headers_and_stop_at_a_wait_that_is_too_long(connect, server):
    error = {"error": {"code": "rate_limited", "message": "Slow down."}}
    server.answers += [None, (502, {}, "Bad gateway"), (429, {"Retry-After": "999"}, error)]
    with refused("rate_limited") as caught:
        connect(server.url).jobs.create("Hello.", traceparent="00-a-b-01")
    sent = {(one.headers["Idempotency-Key"], one.headers["traceparent"]) for one in server.requests}
    assert [traceparent for _, traceparent in sent] == ["00-a-b-01"]
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (str(copy), copy.status, copy.retry_after_seconds) == ("Slow down.", 429, 999)


def test_a_deletion_is_repeated_only_if_it_had_no_effect(connect, server):
    server.answers += [(429, {}, ""), None]
    with refused("connection_failed"):
        connect(server.url).sessions.delete("a")
    assert len(server.requests) == 2


def test_silence_has_a_limit(connect, server):
    server.answers += [HANG]
    with refused("connection_failed", "(?i)time"):
        connect(server.url, timeout_seconds=0.05, retry_seconds=0).me()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((200, {}, "<html>"), "not JSON"),
        ((200, {}, {"name": "a"}), "id: Field required"),
        ((302, {"Location": "/login"}, ""), "redirects to /login"),
        ((500, {}, "It\nbroke"), "500: It broke"),
    ],
)
def test_another_server_is_named_as_such(connect, server, answer, cause):
    server.answers += [answer]
    with refused("bad_response", cause):
        connect(server.url).sessions.get("a")


def test_bad_options_and_names_send_nothing(connect, server):
    for url in ("localhost:5050", "", "http://me:secret@a", "http://a?b", "http://a:port"):
        with refused("invalid_option", "URL"):
            connect(url)
    for options in ({"key": "a\nb"}, {"for_key": f"errand_{'a' * 48}"}, {"retry_seconds": -1}):
        with refused("invalid_option"):
            connect(server.url, **options)
    client = connect(server.url)
    for path in ("../a", "/a", "a/", ".", "\ud800", None):
        with refused("invalid_option"):
            client.files.delete("a", path)
    for name in ("", "..", None):
        with refused("invalid_option"):
            client.sessions.delete(name)
    for content in (Path(__file__), io.StringIO()):
        with refused("invalid_option", '"rb"'):
            client.files.write("a", "b", content)
    assert server.requests == []


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_key_file_may_be_saved_in_any_way(server, monkeypatch, tmp_path, encoding):
    (tmp_path / "key").write_bytes("secret\r\n".encode(encoding))
    monkeypatch.delenv("ERRAND_API_KEY")
    monkeypatch.setenv("ERRAND_API_KEY_FILE", str(tmp_path / "key"))
    server.answers += [(200, {}, SESSION)]
    with Client(f"{server.url}/under/v1/") as client:
        client.sessions.get("a/b")
    [request] = server.requests
    assert request.path == "/under/v1/sessions/a%2Fb"
    assert request.headers["Authorization"] == "Bearer secret"


def test_an_empty_key_is_named_as_such(monkeypatch, tmp_path):
    (tmp_path / "key").write_text("\n")
    monkeypatch.delenv("ERRAND_API_KEY")
    monkeypatch.setenv("ERRAND_API_KEY_FILE", str(tmp_path / "key"))
    with refused("invalid_option", "ERRAND_API_KEY_FILE names is empty"):
        Client()
    with refused("invalid_option", "key is empty"):
        Client(key="")
