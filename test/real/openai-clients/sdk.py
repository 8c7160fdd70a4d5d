"""OpenAI's Python package, and the schemas of Open Responses on what errand sends."""

import base64
import json

from openai import OpenAI
from openresponses_types import types
from pydantic import BaseModel

client = OpenAI()
passed = 0

WEATHER = {"type": "function", "name": "weather", "parameters": {"type": "object"}}
PNG = "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n0000").decode()


class Count(BaseModel):
    n: int


def check(actual: object, expected: object) -> None:
    global passed
    assert actual == expected, actual
    passed += 1


def user(content: object) -> dict[str, object]:
    return {"role": "user", "content": content}


check([model.id for model in client.models.list()], ["default"])

with client.responses.stream(model="default", input="Weather?", tools=[WEATHER]) as stream:
    first = stream.get_final_response()
output = {"type": "function_call_output", "call_id": first.output[-1].call_id, "output": "cold"}
second = client.responses.create(model="default", input=[output], previous_response_id=first.id)
check(second.output_text, "It is cold.")

parsed = client.responses.parse(model="default", input="Count.", text_format=Count)
check(parsed.output_parsed, Count(n=2))

with client.chat.completions.stream(model="default", messages=[user("Run it.")]) as chunks:
    check(chunks.get_final_completion().choices[0].message.content, "Done.")

chat = client.chat.completions.parse(
    model="default", messages=[user("Count.")], response_format=Count
)
check(chat.choices[0].message.parsed, Count(n=2))

# The schema of Open Responses has no item for an agent's own tools, so these jobs use none.
create = client.responses.with_raw_response.create
for fields in [
    {"input": "Hello."},
    {"input": [{"role": "system", "content": "Rhyme."}, user("Hello.")]},
    {"input": [user("A"), {"role": "assistant", "content": "B"}, user("C")]},
    {"input": [user([{"type": "input_image", "image_url": PNG}])]},
    {"input": "Hand off.", "tools": [{"type": "function", "name": "transfer_to_expert"}]},
    {"input": "Hello.", "background": True},
]:
    response = types.ResponseResource.model_validate_json(create(model="default", **fields).text)
    check(response.status, "queued" if "background" in fields else "completed")

events = {
    model.model_fields["type"].annotation: model
    for name, model in vars(types).items()
    if name.endswith("StreamingEvent")
}
by_type = {next(iter(kind)).value: model for kind, model in events.items()}
lines = create(model="default", input="Hello.", stream=True).http_response.iter_lines()
sent = [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
check(
    [by_type[event["type"]].model_validate(event) for event in sent][-1].response.status,
    "completed",
)

print(f"{passed} passed")
