"""The caller's tools, approvals and result types, on a real errand."""

import asyncio
import threading
from datetime import date
from functools import partial
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, field_validator
from support import HANG, call, play, refused, results, together

from errand import Action, AsyncClient, Client, Tool


class Stay(BaseModel):
    city: str
    since: date

    @field_validator("city")
    @classmethod
    def is_real(cls, city):
        assert city != "Atlantis"
        return city


def book(
    stay: Stay,
    action: Action,
    guest: str,
    nights: Annotated[int, Field(gt=0, description="How many")] = 1,
    schema: "int | None" = None,
):
    """Book a room."""
    return {"year": stay.since.year, "guest": guest, "of": [nights, schema], "id": action.id[:4]}


def test_a_function_describes_itself():
    declared = Tool(partial(book, guest="Ann")).declare()
    properties = declared["parameters"]["properties"]
    assert (declared["name"], declared["description"]) == ("book", "Book a room.")
    assert list(properties) == ["stay", "nights", "schema"]
    assert declared["parameters"]["required"] == ["stay"]
    assert properties["nights"].items() >= {"description": "How many", "default": 1}.items()

    def opaque(thread: threading.Thread): ...

    with refused("invalid_option", "opaque give no schema"):
        Tool(opaque)


def test_only_the_hints_that_the_model_sees_have_to_resolve():
    def query(db: "Absent", day: "date", action: "Action | None" = None) -> "Absent": ...  # noqa: F821

    assert list(Tool(partial(query, db=None)).parameters["properties"]) == ["day"]
    assert Tool(query, parameters={"type": "object"}).parameters == {"type": "object"}
    with refused("invalid_option", "Absent"):
        Tool(query)


def test_a_blocking_client_refuses_an_async_tool_before_it_makes_a_job(server):
    async def later(): ...

    with Client(server.url, retry_seconds=0) as client, refused("invalid_option", "AsyncClient"):
        client.jobs.run("Hello.", tools=[later])


def test_what_asyncio_takes_for_its_own_signals_is_a_failed_call():
    def find():
        return next(iter([]))

    async def fetch():
        raise asyncio.CancelledError

    async def main():
        async with AsyncClient() as client:
            prompt = play(together(call("find"), call("fetch")))
            job = await client.jobs.run(prompt, tools=[find, fetch])
            events = client.jobs.events(job.id)
            return [event.data.status async for event in events if event.type == "tool.ended"]

    assert asyncio.run(main()) == ["error", "error"]


def test_tools_get_checked_arguments_and_failures_go_to_the_model(client):
    def fail():
        raise KeyError(42)

    stay = {"city": "Oslo", "since": "2030-01-02"}
    tools = [
        partial(book, guest="Ann"),
        fail,
        Tool(partial(lambda **given: given, to="Ann"), name="echo", parameters={"type": "object"}),
        Tool(lambda: {date(2030, 1, 2): 1}, name="days"),
        Tool(lambda: "x" * 1_000_001, name="flood"),
    ]
    turn = together(
        call("book", stay=stay, schema=7),
        call("book", stay=stay, nights=0),
        call("book", stay=stay, guest="Eve"),
        call("fail"),
        {"calls": [{"name": "echo", "arguments": '{"to": "Eve", "é": 1180591620717411303425}'}]},
        call("days"),
        call("flood"),
    )
    *answered, flooded = results(client, client.jobs.run(play(turn), tools=tools))
    assert answered == [
        ("ok", '{"year": 2030, "guest": "Ann", "of": [1, 7], "id": "act_"}'),
        ("error", "ValidationError: nights: Input should be greater than 0"),
        ("error", "ValidationError: guest: Extra inputs are not permitted"),
        ("error", "KeyError: 42"),
        ("ok", '{"to": "Ann", "é": 1180591620717411303425}'),
        ("ok", '{"2030-01-02": 1}'),
    ]
    assert flooded[1].startswith("The tool ran, but its result was refused.")


def test_each_approval_is_asked_when_the_calls_before_it_have_ended(client):
    story = []
    verdicts = {"a": "allow", "b": {"decision": "reject", "reason": "Not b."}}

    def approve(action):
        story.append(action.arguments["path"])
        return verdicts[action.arguments["path"]]

    job = client.jobs.run(
        play(together(*(call("write_file", path=path, content="") for path in "abc"))),
        approvals={"write_file": "ask"},
        on_approval=approve,
        on_event=lambda event: event.type == "tool.ended" and story.append(event.data.status),
    )
    assert story == ["a", "ok", "b", "denied", "c", "denied"]
    assert "Not b." in results(client, job)[1][1]


def test_a_childs_approval_is_asked_too(client):
    asked = []
    job = client.jobs.run(
        play(call("delegate", prompt=play(call("list_dir")))),
        agent="lead",
        approvals={"list_dir": "ask"},
        on_approval=lambda action: asked.append(action.job) or "allow",
    )
    assert asked == [child.id for child in client.jobs.list(parent=job.id)] != []


def test_an_action_stays_open_without_an_answer_and_a_settled_one_is_not_asked(client):
    job = client.jobs.create(play(call("list_dir")), approvals={"list_dir": "ask"})
    with refused("invalid_option", "returned True"):
        client.jobs.follow(job.id, on_approval=lambda _: True)
    [action] = client.jobs.wait(job.id).actions
    client.jobs.answer(job.id, action.id, decision="allow")
    asked = []
    assert client.jobs.follow(job.id, on_approval=asked.append).status == "completed"
    assert asked == []


def test_a_model_is_the_result_schema(client):
    def submit(city):
        return play(call("submit_result", city=city, since="2030-01-02"))

    job = client.jobs.run(submit("Oslo"), result_schema=Stay)
    assert job.result == Stay(city="Oslo", since=date(2030, 1, 2))
    assert '"city":"Oslo"' in job.model_dump_json()
    with refused("invalid_result", "job_"):
        client.jobs.run(submit("Atlantis"), result_schema=Stay)
    failed = client.jobs.run(play(call("list_dir")), result_schema=Stay, limits={"steps": 1})
    assert (failed.status, failed.result) == ("failed", None)


def test_ctrl_c_cancels_a_run_and_a_tool_that_it_stopped_does_not_run_again():
    calls = []

    def stop(action: Action):
        calls.append(action.job)
        raise KeyboardInterrupt

    with Client() as client:
        with pytest.raises(KeyboardInterrupt):
            client.jobs.run(play(call("stop")), tools=[stop])
        assert client.jobs.wait(calls.pop(), until="ended").status == "cancelled"

        job = client.jobs.create(play(call("stop")), tools=[stop])
        with pytest.raises(KeyboardInterrupt):
            client.jobs.follow(job.id, tools=[stop])
        client.jobs.follow(job.id, tools=[stop])
        assert calls == [job.id]
        assert "may have had its effect" in results(client, job)[0][1]


def test_cancelling_the_task_cancels_the_job():
    async def main():
        async with AsyncClient() as client:
            events = asyncio.Queue()
            run = asyncio.create_task(client.jobs.run(play(HANG), on_event=events.put))
            id = (await events.get()).job
            run.cancel()
            with pytest.raises(asyncio.CancelledError):
                await run
            assert (await client.jobs.wait(id)).status == "cancelled"

    asyncio.run(main())


def test_two_followers_run_an_async_tool_once_and_it_is_cancelled_when_settled_elsewhere():
    async def main():
        begun, cancelled = asyncio.Queue(), asyncio.Event()

        async def slow(action: Action):
            await begun.put(action)
            try:
                await asyncio.Future()
            finally:
                cancelled.set()

        async with AsyncClient() as client:
            job = await client.jobs.create(play(call("slow"), HANG), tools=[slow])
            both = asyncio.gather(*(client.jobs.follow(job.id, tools=[slow]) for _ in range(2)))
            await client.jobs.answer(job.id, (await begun.get()).id, output="Elsewhere.")
            await cancelled.wait()
            await client.jobs.cancel(job.id)
            assert [job.status for job in await both] == ["cancelled"] * 2
            assert begun.empty()

    asyncio.run(main())
