"""A client for errand, a self-hosted job service for LLM agents. `errand.types` has all the types."""

from errand._actions import Verdict
from errand._async.client import AsyncClient
from errand._errors import ErrandError
from errand._responses import FeedEvent, JobEvent, UnknownEvent
from errand._results import TypedJob
from errand._sync.client import Client
from errand._tools import Tool
from errand.types import Action, ChildAction, Job

__all__ = [
    "Action",
    "AsyncClient",
    "ChildAction",
    "Client",
    "ErrandError",
    "FeedEvent",
    "Job",
    "JobEvent",
    "Tool",
    "TypedJob",
    "UnknownEvent",
    "Verdict",
]
