"""Turns the schemas of errand's OpenAPI document into the source of `errand.types`.

What a caller sends becomes a TypedDict, and what it gets becomes a Pydantic model. No limit or
pattern is carried over, since the server checks requests and a newer one may answer with more.
"""

import json
import keyword
import re
from typing import Any

Schema = dict[str, Any]

HEADER = '''"""The requests and answers of errand's API."""

from datetime import date, datetime
from typing import Any, Literal

from typing_extensions import Required, TypedDict

from errand._model import Answer
'''

SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
TIMES = {"date": "date", "date-time": "datetime"}

# The client's methods take these fields as parameters of their own, and the rest by a base class.
SPLIT = {
    "JobRequest": ("JobFields", {"prompt", "result_schema"}),
    "MessageRequest": ("MessageFields", {"text"}),
}
# A function that takes an `Action` has to take a sub-agent's too.
EXTENDS = {"ChildAction": "Action"}


def write_types(document: Schema) -> str:
    writer = Writer(document["components"]["schemas"])
    for path, methods in sorted(document["paths"].items()):
        if path.startswith("/v1/"):
            for _, operation in sorted(methods.items()):
                for name in list_references(operation.get("requestBody")):
                    writer.name_component(name, is_request=True)
                for name in list_references(operation["responses"]):
                    writer.name_component(name, is_request=False)
    events = document["components"]["schemas"]["Event"]["discriminator"]["mapping"]
    entries = "".join(f'"{type}": {ref.split("/")[-1]},' for type, ref in events.items())
    table = f"EVENT_CLASSES: dict[str, type[Event]] = {{{entries}}}"
    return "\n\n".join([HEADER, *writer.definitions.values(), table])


def list_references(part: object) -> list[str]:
    return re.findall(r'"#/components/schemas/(\w+)"', json.dumps(part))


class Writer:
    def __init__(self, components: dict[str, Schema]) -> None:
        self._components = components
        self._names_by_body: dict[str, str] = {}
        self.definitions: dict[str, str] = {}
        """By name, each after those that it uses."""

    def name_component(self, name: str, *, is_request: bool) -> str:
        if name not in self.definitions:
            annotation = self._annotate(self._components[name], name, is_request)
            self.definitions.setdefault(name, f"{name} = {annotation}")
        return name

    def _annotate(self, schema: Schema, name: str, is_request: bool) -> str:
        """`name` is for the class that the schema may need."""
        if schema.get("nullable"):
            return f"{self._annotate({**schema, 'nullable': False}, name, is_request)} | None"
        if "$ref" in schema:
            return self.name_component(schema["$ref"].split("/")[-1], is_request=is_request)
        if variants := schema.get("oneOf") or schema.get("anyOf"):
            return " | ".join(
                self._annotate(variant, f"{name}{number}", is_request)
                for number, variant in enumerate(variants, 1)
            )
        if "enum" in schema:
            literal = f"Literal[{', '.join(map(repr, schema['enum']))}]"
            # A newer server may answer with another value, unless this one is a tag.
            return literal if is_request or len(schema["enum"]) == 1 else f"{literal} | str"
        if time := TIMES.get(schema.get("format", "")):
            return f"{time} | str" if is_request else time
        match schema.get("type"):
            case "array":
                return f"list[{self._annotate(schema['items'], f'{name}Item', is_request)}]"
            case "object" if "properties" in schema:
                return self._define_class(schema, name, is_request)
            case "object":
                values = schema.get("additionalProperties") or {}
                return f"dict[str, {self._annotate(values, f'{name}Value', is_request)}]"
            case None if "allOf" in schema:
                return self._annotate(schema["allOf"][0], name, is_request)
            case None:
                return "Any"
            case scalar:
                return SCALARS[scalar]

    def _define_class(self, schema: Schema, name: str, is_request: bool) -> str:
        fields = {
            field: self._write_field(schema, field, name, is_request)
            for field in schema["properties"]
        }
        bases = "TypedDict, total=False" if is_request else "Answer"
        if name in EXTENDS:
            bases = self.name_component(EXTENDS[name], is_request=is_request)
            inherited = self._components[bases]["properties"]
            fields = {field: text for field, text in fields.items() if field not in inherited}
        if name in SPLIT:
            base, own = SPLIT[name]
            shared = "".join(text for field, text in fields.items() if field not in own)
            self.definitions[base] = f"class {base}({bases}):\n{shared}"
            fields = {field: text for field, text in fields.items() if field in own}
            bases = f"{base}, total=False"
        body = f"({bases}):\n{''.join(fields.values()) or '    pass'}"
        # Several requests take a job's fields, whose shapes are defined once.
        is_shared = is_request and name not in self._components
        first = self._names_by_body.setdefault(body, name) if is_shared else name
        self.definitions[name] = f"class {name}{body}" if first == name else f"{name} = {first}"
        return first

    def _write_field(self, parent: Schema, field: str, owner: str, is_request: bool) -> str:
        schema = parent["properties"][field]
        inner = owner + "".join(word[:1].upper() + word[1:] for word in field.split("_"))
        annotation = self._annotate(schema, inner, is_request)
        is_required = field in parent.get("required", [])
        if is_request:
            annotation = f"Required[{annotation}]" if is_required else annotation
        elif "default" in schema:
            # An older server leaves it out.
            annotation += f" = {schema['default']!r}"
        elif not is_required:
            annotation = f"{annotation.removesuffix(' | None')} | None = None"
        description = schema.get("description", "").replace("\\", "\\\\").replace('"', "'")
        docstring = f'    """{description}"""\n' if description else ""
        return f"    {field}{'_' if keyword.iskeyword(field) else ''}: {annotation}\n{docstring}"
