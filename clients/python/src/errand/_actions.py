"""Decides which of a job's actions is to be answered next. It does no I/O."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from errand._responses import JobEvent
from errand.types import (
    ActionAnswer,
    ActionRequiredEvent,
    ActionResolvedEvent,
    ChildAction,
    ChildActionRequiredEvent,
    ChildActionResolvedEvent,
    Job,
    JobCancelledEvent,
    JobCompletedEvent,
    JobFailedEvent,
    JobWaitingEvent,
    ModelRepliedEvent,
    ToolEndedEvent,
)

FinalEvent = JobCompletedEvent | JobFailedEvent | JobCancelledEvent

Verdict = Literal["allow", "allow_always", "reject", "never"] | ActionAnswer | None
"""What `on_approval` returns. None leaves the approval to someone else."""


def has_ended(job: Job) -> bool:
    return job.status in ("completed", "failed", "cancelled")


@dataclass
class Changes:
    settled: list[str] = field(default_factory=list)
    """The ids of the actions for which an answer is of no use any more."""
    due: ChildAction | None = None


class ActionOrder:
    """Folds a job's events, from the first, by the rules of errand's own transcript.

    A job requires all the approvals of a reply at once. Each is due when the calls before it have
    ended, because what they did can change the answer.
    """

    def __init__(self) -> None:
        self._calls: list[str] = []
        self._held: dict[str, ChildAction] = {}
        self._asked: dict[str, ChildAction] = {}

    def add(self, event: JobEvent) -> Changes:
        match event:
            case ModelRepliedEvent(data=reply):
                self._calls = [call.id for call in reply.tool_calls]
            case ActionRequiredEvent(data=action):
                self._held[action.id] = ChildAction(**{**dict(action), "job": event.job})
                return Changes(due=self._take_next())
            case JobWaitingEvent():
                return Changes(due=self._take_next())
            case ChildActionRequiredEvent(data=child_action):
                self._asked[child_action.id] = child_action
                return Changes(due=child_action)
            case ActionResolvedEvent() | ChildActionResolvedEvent():
                return Changes(self._settle([event.data.id]))
            case ToolEndedEvent(data=ended):
                self._calls = [id for id in self._calls if id != ended.call_id]
                # A job that is stopped ends its calls without resolving their actions.
                settled = self._settle(
                    self._find(lambda one: (one.job, one.call_id) == (event.job, ended.call_id))
                )
                # An interrupted job may be ending. If it needs an answer, `job.waiting` says so.
                is_going_on = ended.status != "interrupted"
                return Changes(settled, self._take_next() if is_going_on else None)
        return Changes()

    def _find(self, matches: Callable[[ChildAction], bool]) -> list[str]:
        return [id for id, action in (self._held | self._asked).items() if matches(action)]

    def _settle(self, ids: Iterable[str]) -> list[str]:
        settled = []
        for id in ids:
            self._held.pop(id, None)
            if self._asked.pop(id, None):
                settled.append(id)
        return settled

    def _take_next(self) -> ChildAction | None:
        for action in self._held.values():
            if action.type == "tool" or action.call_id not in self._calls[1:]:
                self._asked[action.id] = self._held.pop(action.id)
                return action
        return None
