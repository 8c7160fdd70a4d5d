"""mypy reads this as a user's program. An ignore that is not needed fails it too."""

from pydantic import BaseModel
from typing_extensions import assert_type

from errand import Action, AsyncClient, ChildAction, Client, Job, Verdict


class City(BaseModel):
    name: str


def allow(action: Action) -> Verdict:
    return "allow"


def use(client: Client) -> None:
    client.jobs.run("Fix it.", on_approval=allow)
    assert_type(client.jobs.run("Name one.", result_schema=City).result, City | None)
    job = client.jobs.run("Fix it.", check={"command": "true"}, on_approval=lambda _: "allow")
    client.jobs.run("Fix it.", check={"comand": "true"})  # type: ignore[call-overload]
    client.jobs.create("Fix it.", sesion="a")  # type: ignore[call-arg]
    for event in client.jobs.events(job.id):
        if event.type == "text.delta":
            print(event.data.text)
        print(event.data.text)  # type: ignore[union-attr]


async def use_async(client: AsyncClient) -> None:
    async def approve(action: ChildAction) -> None:
        print(action.job)

    assert_type(await client.jobs.run("Fix it.", on_approval=approve), Job)
