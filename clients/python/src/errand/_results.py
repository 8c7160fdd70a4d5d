"""A Python type as a job's `result_schema`."""

import json
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic.errors import PydanticUserError

from errand._errors import ErrandError, invalid_option
from errand.types import Job

T = TypeVar("T")

ResultSchema = type[Any] | dict[str, Any] | None


class TypedJob(Job, Generic[T]):
    """A job whose result has been parsed into your type. It has none unless it has completed."""

    result: T | None


def to_json_schema(schema: type[Any] | dict[str, Any]) -> dict[str, Any]:
    if isinstance(schema, dict):
        return schema
    try:
        return TypeAdapter(schema).json_schema()
    except PydanticUserError as error:
        message = f"result_schema must be a JSON Schema, or a type that Pydantic knows. {error}"
        raise invalid_option(message) from error


def parse_result(job: Job, schema: ResultSchema) -> Job:
    if schema is None or isinstance(schema, dict):
        return job
    result = None
    if job.status == "completed":
        try:
            result = TypeAdapter(schema).validate_json(json.dumps(job.result))
        except ValidationError as error:
            # The server checks the JSON Schema, which says nothing of a model's own validators.
            message = f"The result of {job.id} does not fit its type. {error}"
            raise ErrandError("invalid_result", message) from error
    return TypedJob.model_construct(**{**dict(job), "result": result})
