"""The caller's own functions, as tools that a model may call."""

import inspect
import json
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import partial
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.errors import PydanticUserError
from pydantic_core import to_jsonable_python
from typing_extensions import get_type_hints

from errand._errors import invalid_option
from errand.types import Action, ActionAnswer, ChildAction, JobRequestCallerToolsItem

REMEMBERED_CALLS = 10_000


class Tool:
    """A function that the model may call. Wrap one in this only to rename or redescribe it.

    By default the function gives the name, its docstring the description, and its type hints the
    schema. A parameter that is annotated with `Action` gets the action, and the model never sees it.
    """

    def __init__(
        self,
        function: Callable[..., object],
        *,
        name: str | None = None,
        description: str | None = None,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        """`parameters` is a JSON Schema. With it, the model's arguments are passed unchecked."""
        if not callable(function):
            raise invalid_option(f"A tool must be a function, not {function!r}.")
        # A partial has neither the name nor the docstring of its function.
        inner = function.func if isinstance(function, partial) else function
        self.function = function
        self.name: str = name or getattr(inner, "__name__", type(inner).__name__)
        self.description = description or inspect.getdoc(inner) or self.name
        # The model must not replace what the caller has bound, such as the id of a user.
        self._bound = function.keywords if isinstance(function, partial) else {}
        self._wants_action: list[str] = []
        try:
            fields = self._read_signature(inner, needs_hints=not parameters)
            self._input = None if parameters else _build_input(self.name, fields)
            self.parameters = self._input.model_json_schema() if self._input else parameters or {}
        except (NameError, PydanticUserError) as error:
            advice = "Use types that Pydantic knows, or give Tool a schema as parameters."
            message = f"The type hints of the tool {self.name} give no schema. {advice} {error}"
            raise invalid_option(message) from error

    def declare(self) -> JobRequestCallerToolsItem:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}

    def bind(self, action: ChildAction) -> Callable[[], object]:
        """The call that the action asks for. Raises if its arguments do not fit."""
        arguments = action.arguments
        if self._input:
            parsed = self._input.model_validate_json(json.dumps(arguments))
            fields = self._input.model_fields.items()
            arguments = {str(field.alias): getattr(parsed, name) for name, field in fields}
        fixed = self._bound | dict.fromkeys(self._wants_action, action)
        return partial(self.function, **arguments | fixed)

    def _read_signature(
        self, inner: Callable[..., object], *, needs_hints: bool
    ) -> dict[str, tuple[Any, Any]]:
        fields = {}
        for name, given in inspect.signature(self.function).parameters.items():
            if given.kind is given.POSITIONAL_ONLY:
                raise invalid_option(f"The tool {self.name} must take {name} by name.")
            if name in self._bound or given.kind in (given.VAR_POSITIONAL, given.VAR_KEYWORD):
                continue
            try:
                hint = _resolve_hint(inner, given)
            except NameError:
                if needs_hints:
                    raise
                continue
            if _is_action(hint):
                self._wants_action.append(name)
            else:
                fields[name] = (hint, ... if given.default is given.empty else given.default)
        return fields


def _resolve_hint(function: Callable[..., object], given: inspect.Parameter) -> Any:
    """One at a time, since a hint that is not needed may name what only a type checker imports."""
    if given.annotation is given.empty:
        return Any
    home = inspect.unwrap(function)
    names = getattr(home, "__globals__", None) or vars(sys.modules[home.__module__])
    holder = SimpleNamespace(__annotations__={given.name: given.annotation})
    return get_type_hints(holder, names, include_extras=True)[given.name]


def _is_action(hint: Any) -> bool:
    if get_origin(hint) in (Annotated, Union, UnionType):
        return any(map(_is_action, get_args(hint)))
    return hint in (Action, ChildAction)


def _build_input(name: str, fields: dict[str, tuple[Any, Any]]) -> type[BaseModel]:
    # As aliases, the names cannot clash with a model's own, such as `schema` and `json`.
    aliased: dict[str, Any] = {
        f"field_{index}": (Annotated[hint, Field(alias=alias)], default)
        for index, (alias, (hint, default)) in enumerate(fields.items())
    }
    model: type[BaseModel] = create_model(name, __config__=ConfigDict(extra="forbid"), **aliased)
    return model


ToolLike = Tool | Callable[..., object]


def index_tools(given: Iterable[ToolLike]) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    for one in given:
        tool = one if isinstance(one, Tool) else Tool(one)
        if tools.setdefault(tool.name, tool) is not tool:
            raise invalid_option(f"Two tools have the name {tool.name}.")
    return tools


def describe_output(value: object) -> ActionAnswer:
    if value is None or isinstance(value, str):
        return {"output": value or ""}
    return {"output": json.dumps(to_jsonable_python(value), ensure_ascii=False)}


def describe_failure(error: BaseException) -> ActionAnswer:
    if not isinstance(error, Exception):
        return {"output": "The tool was interrupted. It may have had its effect.", "error": True}
    said = str(error)
    if isinstance(error, ValidationError):
        misfits = (f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors())
        said = "; ".join(misfits)
    return {"output": f"{type(error).__name__}: {said}", "error": True}


class CallLedger:
    """Each call that was begun, by action, with its output until the action is settled.

    A job that is followed again, or twice at once, gets that output instead of a second call.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls: dict[str, Future[ActionAnswer] | None] = {}

    def claim(self, action: str) -> tuple[Future[ActionAnswer] | None, bool]:
        """Gives the call's output, if it is still wanted, and whether the caller is to make it."""
        with self._lock:
            if action in self._calls:
                return self._calls[action], False
            output = self._calls[action] = Future[ActionAnswer]()
            # This keeps a follower that is cancelled from cancelling it for the others.
            output.set_running_or_notify_cancel()
            if len(self._calls) > REMEMBERED_CALLS:
                del self._calls[next(iter(self._calls))]
            return output, True

    def release(self, action: str) -> None:
        with self._lock:
            if action in self._calls:
                self._calls[action] = None
