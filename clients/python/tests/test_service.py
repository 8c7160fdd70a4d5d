"""Each method, on a real errand."""

import gzip
import io
import os
import re
import zipfile
from datetime import datetime, timedelta, timezone
from functools import reduce
from uuid import uuid4

from support import HANG, call, play, refused, results

from errand import AsyncClient, Client


def test_has_every_method_of_the_typescript_sdk():
    names = re.sub("[A-Z]", lambda up: f"_{up[0].lower()}", os.environ["TYPESCRIPT_METHODS"])
    assert "files.read_text" in names
    with Client() as blocking:
        for client in (blocking, AsyncClient()):
            for name in names.split(","):
                assert callable(reduce(getattr, name.split("."), client))


def test_a_job_streams_and_leaves_files_and_a_patch(client):
    text = "Line\u2028and\x85line, 日本語 😀"
    seen = []
    job = client.jobs.run(
        play(call("write_file", path="a.txt", content="new\n"), {"text": text}),
        files=[{"path": "a.txt", "content": "old\n"}],
        on_event=seen.append,
    )
    assert (job.status, job.output) == ("completed", text)
    assert job.created_at <= job.ended_at
    assert [event.id for event in seen] == list(range(1, len(seen) + 1))
    assert "".join(event.data.text for event in seen if event.type == "text.delta") == text
    assert list(client.jobs.events(job.id, after=2)) == seen[2:]
    assert list(client.jobs.events(job.id, after=len(seen))) == []
    assert b"-old\n+new\n" in client.jobs.diff(job.id, path="a.txt")
    assert client.jobs.request(job.id).files[0].size == 4
    assert job.id in client.jobs.token(job.id).events_url
    assert next(client.sessions.messages(job.session)).text == text
    assert client.sessions.memory(job.session).lessons == []
    client.sessions.distill(job.session)
    client.sessions.clear(job.session)
    assert list(client.sessions.messages(job.session)) == []
    assert next(client.usage(from_=job.created_at.date())).jobs > 0


def test_steering_and_lists(client):
    label = {"test": str(uuid4())}
    feed = client.jobs.feed()
    assert next(feed).type == "ready"
    first = client.jobs.create(play(HANG), metadata=label)
    assert next(change for change in feed if change.job.id == first.id).job.status == "queued"
    assert client.jobs.wait(first.id, seconds=0.01).ended_at is None
    assert next(client.jobs.events(first.id, follow=False)).type == "job.queued"
    client.jobs.cancel(first.id)
    assert client.jobs.wait(first.id).status == "cancelled"

    second = client.jobs.retry(first.id, with_={"prompt": play()})
    assert client.jobs.wait(second.id, until="ended").retry_of == first.id
    third = client.jobs.follow(client.jobs.message(second.id, play({"text": "More."})).id)
    assert (third.follows, third.output) == (second.id, "More.")

    def find(**conditions):
        return [job.id for job in client.jobs.list(metadata=label, **conditions)]

    assert find(status=["completed", "failed"]) == [third.id, second.id]
    assert find(limit=1, after=third.id) == [second.id]
    assert find(created_before=second.created_at) == [first.id]
    client.jobs.delete(first.id)
    with refused("not_found"):
        client.jobs.get(first.id)


def test_sessions_and_files(client, tmp_path):
    name = client.sessions.create(ttl_seconds=None).name
    assert client.sessions.get(name).ttl_seconds is None
    assert next(client.sessions.list()).name == name
    assert name not in [session.name for session in client.sessions.list(titled=True)]
    path, content = "out/a b?#%2F é.bin", bytes(range(256)) * 1000
    for given in (content, bytearray(content), io.BytesIO(content), [content[:9], content[9:]]):
        assert client.files.write(name, path, given).size == len(content)
    (tmp_path / "packed").write_bytes(gzip.compress(content))
    with gzip.open(tmp_path / "packed") as unpacked:
        client.files.write(name, path, unpacked)
    assert client.files.read(name, path) == b"".join(client.files.stream(name, path)) == content
    client.files.write(name, "note.txt", "\ufeffé")
    assert client.files.read_text(name, "./note.txt") == "é"
    archive = zipfile.ZipFile(io.BytesIO(b"".join(client.files.archive(name, prefix="out/"))))
    assert archive.namelist() == [path]
    assert [file.path for file in client.files.list(name, shallow=True)] == ["note.txt", "out/"]
    client.files.delete(name, path)
    assert [file.path for file in client.files.list(name)] == ["note.txt"]
    client.sessions.delete(name)
    with refused("not_found"):
        client.sessions.get(name)


def test_keys_schedules_and_the_catalog(client, connect, flavour):
    key = client.keys.create(name=flavour, max_queued=5)
    other = connect(key=key.secret)
    assert other.me().limits.max_queued == 5
    job = other.jobs.create(play(), start_at=datetime.now(timezone.utc) + timedelta(days=1))
    with refused("not_found"):
        client.jobs.get(job.id)
    assert client.for_key(flavour).jobs.get(job.id).start_at > job.created_at

    other.schedules.create(name="yearly", cron="0 0 1 7 *", job={"prompt": "Hello."})
    assert other.schedules.update("yearly", paused=True) == other.schedules.get("yearly")
    assert [schedule.paused for schedule in other.schedules.list()] == [True]
    assert other.schedules.run("yearly").prompt == "Hello."
    other.schedules.delete("yearly")
    assert list(other.schedules.list()) == []

    assert client.keys.revoke(flavour).revoked_by == "admin"
    assert flavour in [key.name for key in client.keys.list(revoked=True)]
    with refused("unauthorized"):
        other.me()
    assert [agent.name for agent in client.agents()] == ["default", "lead"]
    assert [model.name for model in client.models()] == ["scripted"]
    assert "delegate" in [tool.name for tool in client.agent("lead").tools]
    assert [provider.name for provider in client.config().providers] == ["default"]
    assert client.status().redis.ready
    assert client.login_link().expires_at > job.created_at


def test_a_refusal_names_its_field(client):
    with refused("invalid_request", "steps") as caught:
        client.jobs.create("Hello.", limits={"steps": 0})
    assert (caught.value.status, caught.value.param) == (400, "limits.steps")
    with refused("invalid_option", "JSON"):
        client.jobs.create("Hello.", limits={"usd": float("nan")})


def test_lost_answers_and_broken_streams_repeat_nothing(client, connect, flavour):
    retries, seen, calls = [], [], []

    def note(text: str):
        calls.append(text)

    flaky = connect(
        os.environ[f"FLAKY_URL_{flavour.upper()}"], on_retry=lambda *r: retries.append(r)
    )
    label = {"test": str(uuid4())}
    job = flaky.jobs.run(
        play(call("note", text="once")), tools=[note], metadata=label, on_event=seen.append
    )
    assert (job.status, calls) == ("completed", ["once"])
    assert len(retries) > 4
    assert seen == list(client.jobs.events(job.id))
    assert len(list(client.jobs.list(metadata=label))) == 1
    assert [status for status, _ in results(client, job)] == ["ok"]


def test_an_idempotency_key_gives_the_same_job(client):
    key = str(uuid4())
    first, second = (client.jobs.create(play(), idempotency_key=key) for _ in range(2))
    assert first.id == second.id
