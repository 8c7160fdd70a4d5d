# `npm run generate-python` writes this file from _async/follow.py.
"""Reads a job to its end, and answers its actions with the caller's functions."""

import logging
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from errand._actions import ActionOrder, FinalEvent, Verdict, has_ended
from errand._errors import ErrandError, invalid_option
from errand._responses import JobEvent
from errand._sync import runtime
from errand._tools import CallLedger, Tool, describe_failure, describe_output
from errand.types import ChildAction, Job

if TYPE_CHECKING:
    from errand._sync.jobs import Jobs

OnApproval = Callable[[ChildAction], runtime.MaybeAwaitable[Verdict]]
OnEvent = Callable[[JobEvent], object]

logger = logging.getLogger("errand")


@dataclass(frozen=True)
class Follower:
    jobs: "Jobs"
    ledger: CallLedger
    tools: dict[str, Tool]
    on_approval: OnApproval | None
    on_event: OnEvent | None

    def follow(self, id: str) -> Job:
        answers = runtime.Answers()
        return answers.during(partial(self._read, id, answers))

    def _read(self, id: str, answers: runtime.Answers) -> Job:
        order = ActionOrder()
        with closing(self.jobs.events(id)) as events:
            for event in events:
                if self.on_event:
                    runtime.call_inline(partial(self.on_event, event))
                if isinstance(event, FinalEvent):
                    return event.data
                changes = order.add(event)
                for settled in changes.settled:
                    answers.drop(settled)
                    self.ledger.release(settled)
                if changes.due:
                    answers.start(changes.due.id, partial(self._answer, changes.due))
        raise ErrandError("bad_response", f"The events of {id} stopped before the job ended.")

    def _answer(self, action: ChildAction) -> None:
        """An action that the caller has no function for stays open for someone else."""
        tool = self.tools.get(action.name) if action.type == "tool" else None
        on_approval = self.on_approval if action.type == "approval" else None
        try:
            if tool and self._is_open(action):
                self._run(tool, action)
            elif on_approval and self._is_open(action):
                self._decide(on_approval, action)
        except ErrandError as error:
            if error.code != "conflict":
                raise

    def _is_open(self, action: ChildAction) -> bool:
        """It may be settled later in the log."""
        job = self.jobs.get(action.job)
        return not has_ended(job) and any(other.id == action.id for other in job.actions)

    def _decide(self, on_approval: OnApproval, action: ChildAction) -> None:
        verdict: Verdict
        try:
            verdict = runtime.call_aside(partial(on_approval, action))
        except Exception:
            logger.exception("on_approval failed, so the call of %s is refused", action.name)
            verdict = "reject"
        if isinstance(verdict, str):
            verdict = {"decision": verdict}
        if isinstance(verdict, dict):
            self.jobs.answer(action.job, action.id, **verdict)
        elif verdict is not None:
            advice = 'Return "allow", "allow_always", "reject" or "never".'
            raise invalid_option(f"on_approval returned {verdict!r}. {advice}")

    def _run(self, tool: Tool, action: ChildAction) -> None:
        output, is_new = self.ledger.claim(action.id)
        if output is None:
            return
        if is_new:
            try:
                output.set_result(describe_output(runtime.call_aside(tool.bind(action))))
            except BaseException as error:
                output.set_result(describe_failure(error))
                if not isinstance(error, Exception):
                    raise
                logger.info("The tool %s failed", tool.name, exc_info=True)
        try:
            self.jobs.answer(action.job, action.id, **runtime.wait_for(output))
        except ErrandError as error:
            if error.code not in ("invalid_request", "too_large"):
                raise
            refusal = f"The tool ran, but its result was refused. {error.message}"
            self.jobs.answer(action.job, action.id, output=refusal, error=True)
