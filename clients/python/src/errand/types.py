# `npm run generate-python` writes this file from the OpenAPI document.
"""The requests and answers of errand's API."""

from datetime import date, datetime
from typing import Any, Literal

from typing_extensions import Required, TypedDict

from errand._model import Answer


class Agent(Answer):
    name: str
    description: str | None
    model: str | None


class ErrorError(Answer):
    code: str
    message: str
    param: str | None = None


class Error(Answer):
    error: ErrorError


class Tool(Answer):
    name: str
    description: str
    source: Literal["built_in", "folder"] | str
    kind: Literal["read", "edit", "delete", "move", "search", "execute", "fetch", "other"] | str
    approval: Literal["allow", "ask", "deny"] | str
    """For a call that no rule on a command or a path covers"""


class McpServer(Answer):
    name: str
    transport: Literal["http", "stdio"] | str
    scope: Literal["key", "job", "shared"] | str
    """Who shares a connection to it"""
    tool_prefix: str
    """What its tools' names start with"""
    approval: Literal["allow", "ask", "deny"] | str
    """For those of its tools that no closer rule covers"""


class AgentDetails(Answer):
    name: str
    description: str | None
    model: str | None
    """Null if routing chooses it"""
    escalate: list[str]
    limits: dict[str, float]
    """Those of a job that sets none"""
    approvals: dict[str, Literal["allow", "ask", "deny"] | str]
    """Its rules, after yolo"""
    network: list[str]
    tools: list[Tool]
    """By name, without those of MCP servers"""
    mcp_servers: list[McpServer]
    """Those that it may use a tool of"""


class ConfigProvidersItem(Answer):
    name: str
    origin: str
    """Of its URL, since the rest may hold a secret"""
    api: str
    has_key: bool
    max_concurrent: int | None


class ConfigModelsItemPrice(Answer):
    input: float
    output: float


class ConfigModelsItem(Answer):
    name: str
    provider: str
    id: str
    context_tokens: int | None
    """Null if its server is asked"""
    fallback: list[str]
    price: ConfigModelsItemPrice | None
    """USD for a million tokens"""


class Config(Answer):
    settings: dict[str, str | float | bool]
    """By their names in the config file. One that has no value is left out"""
    providers: list[ConfigProvidersItem]
    models: list[ConfigModelsItem]


class JobError(Answer):
    code: str
    message: str
    retryable: bool


class Action(Answer):
    id: str
    type: Literal["approval", "tool"] | str
    call_id: str
    name: str
    arguments: dict[str, Any]
    rules: list[str] | None = None
    """The rules that ask, if one is on a command or a path. Empty if that was unclear"""
    expires_at: datetime


class ChildAction(Action):
    job: str
    """The job at which it is answered"""


class JobRepo(Answer):
    url: str
    ref: str | None
    commit: str
    """Empty if the repository has no commit"""


class JobLastCheck(Answer):
    passed: bool
    exit_code: int | None
    """Null if the command was killed or not run"""
    output: str
    attempt: int


class JobChangesItem(Answer):
    path: str
    change: Literal["added", "modified", "deleted"] | str


class JobPushed(Answer):
    branch: str
    commit: str
    pull_request_url: str | None


class JobUnreadMessagesItem(Answer):
    text: str
    by: str
    """The key that sent it"""


class Usage(Answer):
    input_tokens: int
    cached_input_tokens: int
    """A part of input_tokens"""
    output_tokens: int
    usd: float | None
    """Null if a price is unknown"""


class Job(Answer):
    id: str
    status: Literal["queued", "running", "waiting", "completed", "failed", "cancelled"] | str
    key: str
    session: str
    agent: str
    model: str | None
    prompt: str
    output: str | None
    """The final answer of a completed job, or the model's last words at step_limit"""
    result: Any
    """Valid under result_schema; otherwise null"""
    error: JobError | None
    cancelled_by: str | None = None
    """The key that cancelled it, deleted its session or revoked its key"""
    actions: list[Action]
    """The open ones"""
    child_actions: list[ChildAction] | None = None
    """The open ones of the jobs below it. Null if it ended before errand kept them"""
    repo: JobRepo | None
    last_check: JobLastCheck | None
    changes: list[JobChangesItem] | None
    """Once a job that tracks changes has ended"""
    pushed: JobPushed | None = None
    """Once its commit is on the branch"""
    files_used: list[str]
    steps: int
    parent: str | None
    follows: str | None = None
    """The ended job that its prompt was sent to"""
    retry_of: str | None = None
    """The job whose request it runs again"""
    unread_messages: list[JobUnreadMessagesItem] = []
    """Once it has failed or was cancelled: the messages that got no reply of the model"""
    schedule: str | None = None
    """The name of the one that made it"""
    priority: int = 0
    usage: Usage
    metadata: dict[str, str]
    created_at: datetime
    start_at: datetime | None = None
    """As it was asked for, or its tick"""
    started_at: datetime | None
    ended_at: datetime | None


class JobRequestHistoryItem(TypedDict, total=False):
    role: Required[Literal["user", "assistant"]]
    text: Required[str]


class JobRequestFilesItem(TypedDict, total=False):
    path: Required[str]
    content: Required[str]
    encoding: Literal["base64"]


class JobRequestLimits(TypedDict, total=False):
    steps: int
    """Model calls. Default: 30"""
    seconds: float
    """Running time; waiting does not count. Default: 1800"""
    command_seconds: float
    """Time for one command. Default: 60"""
    queue_seconds: float
    """Time until the job first starts. Default: a day"""
    action_seconds: float
    """Time to answer an action. Default: a day"""
    model_wait_seconds: float
    """Time to wait out one outage of its models. Default: 900"""
    fix_attempts: int
    """Tries at the check, and at the result. Default: 3"""
    tokens: int
    """Input and output, children included"""
    usd: float
    """Needs a price for the model"""


class JobRequestRepo(TypedDict, total=False):
    url: Required[str]
    ref: str
    """A valid git ref name or a commit id, of up to 2048 characters"""
    token: str
    depth: int
    """Commits of history; 0 is all. Default: 1"""
    submodules: bool
    """Fetch them too"""
    sync: bool
    """Merge ref's new commits into the session's checkout"""


class JobRequestSetup(TypedDict, total=False):
    command: Required[str]
    seconds: float
    env: dict[str, str]
    """Variables for the set-up alone; never shown"""


class JobRequestCheck(TypedDict, total=False):
    command: Required[str]
    seconds: float
    protect: list[str]
    """Globs of files that must not change"""
    allow_new: bool
    """New files may match protect"""
    clean: bool
    """Run on the workspace as setup left it plus the patch, and nothing else"""


class JobRequestPushAuthor(TypedDict, total=False):
    name: Required[str]
    email: Required[str]


class JobRequestPushPullRequest(TypedDict, total=False):
    title: str
    body: str
    base: str
    """Default: the branch that was cloned"""
    draft: bool
    forge: Literal["github", "gitlab", "gitea"]
    """Default: found from the host"""


class JobRequestPush(TypedDict, total=False):
    branch: Required[str]
    message: str
    author: JobRequestPushAuthor
    allow: list[Literal["default_branch", "workflows"]]
    """What is refused unless it is listed"""
    pull_request: JobRequestPushPullRequest
    """Opens one, or updates the open one"""


class JobRequestCallerToolsItem(TypedDict, total=False):
    name: Required[str]
    description: Required[str]
    parameters: dict[str, Any]


class JobRequestOrigin(TypedDict, total=False):
    protocol: Required[str]
    request: Required[dict[str, Any]]


class JobFields(TypedDict, total=False):
    session: str
    """Made on first use. Default: a new one"""
    from_session: str
    """The new session starts as a copy of it"""
    history: list[JobRequestHistoryItem]
    """Earlier turns, oldest first, for a job that makes its session"""
    extra_instructions: str
    agent: str
    model: str
    """Overrides the agent and routing"""
    model_options: dict[str, Any]
    """Extra fields for the model request"""
    think: bool
    """Turns reasoning on or off. Default: the model's own"""
    escalate: list[str]
    """Models that take over, in order, when the attempts at the check or the result run out"""
    images: list[str]
    files: list[JobRequestFilesItem]
    """Written to the workspace when the job starts"""
    limits: JobRequestLimits
    approvals: dict[str, Literal["allow", "ask", "deny"]]
    """By tool name or pattern; the most exact wins"""
    if_busy: Literal["queue", "reject", "interrupt"]
    start_at: datetime | str
    """It does not start before this"""
    priority: int
    """Among its key's jobs; higher first"""
    repo: JobRequestRepo
    env: dict[str, str]
    """Variables for commands; never shown"""
    plain_env: dict[str, str]
    """Variables for commands, which are not masked"""
    setup: JobRequestSetup
    """Run before the model"""
    check: JobRequestCheck
    """Run when the model says that it is done"""
    push: JobRequestPush
    """Commits and pushes the work, once it has passed"""
    caller_tools: list[JobRequestCallerToolsItem]
    track_changes: bool
    """Default: true with repo or files"""
    webhook: str
    """Gets action.required and the final event"""
    dry_run: bool
    """No tool runs"""
    metadata: dict[str, str]
    origin: JobRequestOrigin
    """What a facade keeps of its own protocol's request"""


class JobRequest(JobFields, total=False):
    prompt: Required[str]
    result_schema: dict[str, Any]


class ActionAnswer(TypedDict, total=False):
    decision: Literal["allow", "allow_always", "reject", "never"]
    """For an approval"""
    reason: str
    """Told to the model with a refusal"""
    output: str
    """For a call of the caller's tool"""
    error: bool
    """The output tells of a failure"""
    answer_id: str
    """Your own name for it, shown in action.resolved"""


class JobQueuedEventData(Answer):
    pass


class JobQueuedEvent(Answer):
    id: int
    type: Literal["job.queued"]
    job: str
    at: datetime
    data: JobQueuedEventData


class JobStartedEventData(Answer):
    worker: str
    model: str
    profile: str
    """code, chat, vision or explicit"""
    reason: str
    """Why this model"""


class JobStartedEvent(Answer):
    id: int
    type: Literal["job.started"]
    job: str
    at: datetime
    data: JobStartedEventData


class JobWaitingEventData(Answer):
    actions: list[str]


class JobWaitingEvent(Answer):
    id: int
    type: Literal["job.waiting"]
    job: str
    at: datetime
    data: JobWaitingEventData


class JobResumedEventData(Answer):
    worker: str
    reason: Literal["action", "handover", "worker_lost", "model"] | str


class JobResumedEvent(Answer):
    id: int
    type: Literal["job.resumed"]
    job: str
    at: datetime
    data: JobResumedEventData


class MessageAddedEventData(Answer):
    text: str
    by: str
    """The key that sent it"""


class MessageAddedEvent(Answer):
    id: int
    type: Literal["message.added"]
    job: str
    at: datetime
    data: MessageAddedEventData


class StepStartedEventData(Answer):
    step: int
    max: int


class StepStartedEvent(Answer):
    id: int
    type: Literal["step.started"]
    job: str
    at: datetime
    data: StepStartedEventData


class TextDeltaEventData(Answer):
    step: int
    text: str


class TextDeltaEvent(Answer):
    id: int
    type: Literal["text.delta"]
    job: str
    at: datetime
    data: TextDeltaEventData


class ReasoningDeltaEventData(Answer):
    step: int
    text: str


class ReasoningDeltaEvent(Answer):
    id: int
    type: Literal["reasoning.delta"]
    job: str
    at: datetime
    data: ReasoningDeltaEventData


class StepResetEventData(Answer):
    step: int
    reason: str


class StepResetEvent(Answer):
    id: int
    type: Literal["step.reset"]
    job: str
    at: datetime
    data: StepResetEventData


class ModelRepliedEventDataToolCallsItem(Answer):
    id: str
    name: str
    arguments: dict[str, Any]
    kind: (
        Literal["read", "edit", "delete", "move", "search", "execute", "fetch", "other"]
        | str
        | None
    ) = None
    """What the tool does. Default: other"""
    subject: str | None = None
    """Its command, path or query, on one short line"""


class ModelRepliedEventData(Answer):
    step: int
    text: str
    model: str
    tool_calls: list[ModelRepliedEventDataToolCallsItem]
    usage: Usage
    context_tokens: int | None = None
    """The window that its request was fitted to"""


class ModelRepliedEvent(Answer):
    id: int
    type: Literal["model.replied"]
    job: str
    at: datetime
    data: ModelRepliedEventData


class ToolStartedEventData(Answer):
    call_id: str
    name: str
    arguments: dict[str, Any]


class ToolStartedEvent(Answer):
    id: int
    type: Literal["tool.started"]
    job: str
    at: datetime
    data: ToolStartedEventData


class ToolOutputEventData(Answer):
    call_id: str
    text: str


class ToolOutputEvent(Answer):
    id: int
    type: Literal["tool.output"]
    job: str
    at: datetime
    data: ToolOutputEventData


class ToolDetailsEntriesItem(Answer):
    path: str
    type: Literal["file", "folder", "link", "special"] | str
    size: int | None = None


class ToolDetails(Answer):
    fault: str | None = None
    """The kind of fault, such as not_found or timeout"""
    exit_code: int | None = None
    """Of a command that ran to its end"""
    seconds: float | None = None
    """The time limit that the call met"""
    path: str | None = None
    """The file or folder that the call used, or failed on"""
    bytes: int | None = None
    """The size of the file used, or of a command's kept output"""
    count: int | None = None
    """Edits made, matches found, or files handled"""
    entries: list[ToolDetailsEntriesItem] | None = None
    """What a listing shows"""
    truncated: bool | None = None
    """There was more than the call shows"""
    dry_run: bool | None = None
    """The tool did not run"""


class ToolEndedEventData(Answer):
    call_id: str
    name: str
    status: Literal["ok", "error", "denied", "interrupted"] | str
    output: str
    details: ToolDetails | None = None
    duration_ms: int


class ToolEndedEvent(Answer):
    id: int
    type: Literal["tool.ended"]
    job: str
    at: datetime
    data: ToolEndedEventData


class ActionRequiredEvent(Answer):
    id: int
    type: Literal["action.required"]
    job: str
    at: datetime
    data: Action


class ActionResolvedEventData(Answer):
    id: str
    outcome: Literal["allowed", "rejected", "answered", "expired"] | str
    by: str | None = None
    """The key that settled it"""
    answer_id: str | None = None
    """As the answer gave it"""


class ActionResolvedEvent(Answer):
    id: int
    type: Literal["action.resolved"]
    job: str
    at: datetime
    data: ActionResolvedEventData


class ChildActionRequiredEvent(Answer):
    id: int
    type: Literal["child_action.required"]
    job: str
    at: datetime
    data: ChildAction


class ChildActionResolvedEventData(Answer):
    id: str
    job: str
    outcome: Literal["allowed", "rejected", "answered", "expired", "cancelled"] | str
    """cancelled: its job ended"""


class ChildActionResolvedEvent(Answer):
    id: int
    type: Literal["child_action.resolved"]
    job: str
    at: datetime
    data: ChildActionResolvedEventData


class ContextChangedEventData(Answer):
    reason: str
    model: str | None = None
    """If escalated: the model that takes over"""
    messages: int | None = None
    """If steered: how many messages join the conversation"""


class ContextChangedEvent(Answer):
    id: int
    type: Literal["context.changed"]
    job: str
    at: datetime
    data: ContextChangedEventData


class SetupOutputEventData(Answer):
    text: str


class SetupOutputEvent(Answer):
    id: int
    type: Literal["setup.output"]
    job: str
    at: datetime
    data: SetupOutputEventData


class CheckOutputEventData(Answer):
    text: str


class CheckOutputEvent(Answer):
    id: int
    type: Literal["check.output"]
    job: str
    at: datetime
    data: CheckOutputEventData


class SetupEndedEventData(Answer):
    passed: bool
    exit_code: int | None
    """Null if the command was killed or not run"""
    output: str
    attempt: int


class SetupEndedEvent(Answer):
    id: int
    type: Literal["setup.ended"]
    job: str
    at: datetime
    data: SetupEndedEventData


class CheckEndedEventData(Answer):
    passed: bool
    exit_code: int | None
    """Null if the command was killed or not run"""
    output: str
    attempt: int


class CheckEndedEvent(Answer):
    id: int
    type: Literal["check.ended"]
    job: str
    at: datetime
    data: CheckEndedEventData


class PushStartedEventData(Answer):
    branch: str
    commit: str


class PushStartedEvent(Answer):
    id: int
    type: Literal["push.started"]
    job: str
    at: datetime
    data: PushStartedEventData


class PushEndedEventData(Answer):
    branch: str
    commit: str


class PushEndedEvent(Answer):
    id: int
    type: Literal["push.ended"]
    job: str
    at: datetime
    data: PushEndedEventData


class PullRequestReadyEventData(Answer):
    url: str


class PullRequestReadyEvent(Answer):
    id: int
    type: Literal["pull_request.ready"]
    job: str
    at: datetime
    data: PullRequestReadyEventData


class WarningEventData(Answer):
    code: str
    message: str


class WarningEvent(Answer):
    id: int
    type: Literal["warning"]
    job: str
    at: datetime
    data: WarningEventData


class JobCompletedEvent(Answer):
    id: int
    type: Literal["job.completed"]
    job: str
    at: datetime
    data: Job


class JobFailedEvent(Answer):
    id: int
    type: Literal["job.failed"]
    job: str
    at: datetime
    data: Job


class JobCancelledEvent(Answer):
    id: int
    type: Literal["job.cancelled"]
    job: str
    at: datetime
    data: Job


Event = (
    JobQueuedEvent
    | JobStartedEvent
    | JobWaitingEvent
    | JobResumedEvent
    | MessageAddedEvent
    | StepStartedEvent
    | TextDeltaEvent
    | ReasoningDeltaEvent
    | StepResetEvent
    | ModelRepliedEvent
    | ToolStartedEvent
    | ToolOutputEvent
    | ToolEndedEvent
    | ActionRequiredEvent
    | ActionResolvedEvent
    | ChildActionRequiredEvent
    | ChildActionResolvedEvent
    | ContextChangedEvent
    | SetupOutputEvent
    | CheckOutputEvent
    | SetupEndedEvent
    | CheckEndedEvent
    | PushStartedEvent
    | PushEndedEvent
    | PullRequestReadyEvent
    | WarningEvent
    | JobCompletedEvent
    | JobFailedEvent
    | JobCancelledEvent
)

MessageRequestWithHistoryItem = JobRequestHistoryItem

MessageRequestWithFilesItem = JobRequestFilesItem

MessageRequestWithLimits = JobRequestLimits


class MessageRequestWithRepo(TypedDict, total=False):
    url: str | None
    ref: str | None
    """A valid git ref name or a commit id, of up to 2048 characters"""
    token: str | None
    depth: int | None
    """Commits of history; 0 is all. Default: 1"""
    submodules: bool | None
    """Fetch them too"""
    sync: bool | None
    """Merge ref's new commits into the session's checkout"""


class MessageRequestWithSetup(TypedDict, total=False):
    command: str | None
    seconds: float | None
    env: dict[str, str] | None


MessageRequestWithCheck = JobRequestCheck

MessageRequestWithPushAuthor = JobRequestPushAuthor

MessageRequestWithPushPullRequest = JobRequestPushPullRequest

MessageRequestWithPush = JobRequestPush

MessageRequestWithCallerToolsItem = JobRequestCallerToolsItem

MessageRequestWithOrigin = JobRequestOrigin


class MessageRequestWith(TypedDict, total=False):
    session: str | None
    """Made on first use. Default: a new one"""
    from_session: str | None
    """The new session starts as a copy of it"""
    history: list[JobRequestHistoryItem] | None
    """Earlier turns, oldest first, for a job that makes its session"""
    extra_instructions: str | None
    agent: str | None
    model: str | None
    """Overrides the agent and routing"""
    model_options: dict[str, Any] | None
    think: bool | None
    """Turns reasoning on or off. Default: the model's own"""
    escalate: list[str] | None
    """Models that take over, in order, when the attempts at the check or the result run out"""
    files: list[JobRequestFilesItem] | None
    limits: JobRequestLimits | None
    approvals: dict[str, Literal["allow", "ask", "deny"]] | None
    if_busy: Literal["queue", "reject", "interrupt"] | None
    start_at: datetime | str | None
    """It does not start before this"""
    priority: int | None
    repo: MessageRequestWithRepo | None
    env: dict[str, str] | None
    plain_env: dict[str, str] | None
    setup: MessageRequestWithSetup | None
    check: JobRequestCheck | None
    """Run when the model says that it is done"""
    push: JobRequestPush | None
    """Commits and pushes the work, once it has passed"""
    result_schema: dict[str, Any] | None
    caller_tools: list[JobRequestCallerToolsItem] | None
    track_changes: bool | None
    """Default: true with repo or files"""
    webhook: str | None
    """Gets action.required and the final event"""
    dry_run: bool | None
    metadata: dict[str, str] | None
    origin: JobRequestOrigin | None
    """What a facade keeps of its own protocol's request"""


class MessageFields(TypedDict, total=False):
    images: list[str]
    interrupt: bool
    """Stop the call in flight; refuse open actions"""
    with_: MessageRequestWith
    """If the job has ended: fields of the follow-up that replace the original's"""


class MessageRequest(MessageFields, total=False):
    text: Required[str]


class ShownRequestFilesItem(Answer):
    path: str
    size: int


class ShownRequestImagesItem(Answer):
    type: str
    size: int
    url: str | None = None
    """Its data URL, with images=true"""


class ShownRequest(Answer):
    prompt: str
    files: list[ShownRequestFilesItem]
    images: list[ShownRequestImagesItem]
    erased: list[str]
    """The secrets that it had, such as env.NPM_TOKEN"""


RetryRequestWithHistoryItem = JobRequestHistoryItem

RetryRequestWithFilesItem = JobRequestFilesItem

RetryRequestWithLimits = JobRequestLimits

RetryRequestWithRepo = MessageRequestWithRepo

RetryRequestWithSetup = MessageRequestWithSetup

RetryRequestWithCheck = JobRequestCheck

RetryRequestWithPushAuthor = JobRequestPushAuthor

RetryRequestWithPushPullRequest = JobRequestPushPullRequest

RetryRequestWithPush = JobRequestPush

RetryRequestWithCallerToolsItem = JobRequestCallerToolsItem

RetryRequestWithOrigin = JobRequestOrigin


class RetryRequestWith(TypedDict, total=False):
    prompt: str | None
    session: str | None
    """Made on first use. Default: a new one"""
    from_session: str | None
    """The new session starts as a copy of it"""
    history: list[JobRequestHistoryItem] | None
    """Earlier turns, oldest first, for a job that makes its session"""
    extra_instructions: str | None
    agent: str | None
    model: str | None
    """Overrides the agent and routing"""
    model_options: dict[str, Any] | None
    think: bool | None
    """Turns reasoning on or off. Default: the model's own"""
    escalate: list[str] | None
    """Models that take over, in order, when the attempts at the check or the result run out"""
    images: list[str] | None
    files: list[JobRequestFilesItem] | None
    limits: JobRequestLimits | None
    approvals: dict[str, Literal["allow", "ask", "deny"]] | None
    if_busy: Literal["queue", "reject", "interrupt"] | None
    start_at: datetime | str | None
    """It does not start before this"""
    priority: int | None
    repo: MessageRequestWithRepo | None
    env: dict[str, str] | None
    plain_env: dict[str, str] | None
    setup: MessageRequestWithSetup | None
    check: JobRequestCheck | None
    """Run when the model says that it is done"""
    push: JobRequestPush | None
    """Commits and pushes the work, once it has passed"""
    result_schema: dict[str, Any] | None
    caller_tools: list[JobRequestCallerToolsItem] | None
    track_changes: bool | None
    """Default: true with repo or files"""
    webhook: str | None
    """Gets action.required and the final event"""
    dry_run: bool | None
    metadata: dict[str, str] | None
    origin: JobRequestOrigin | None
    """What a facade keeps of its own protocol's request"""


class RetryRequest(TypedDict, total=False):
    with_: RetryRequestWith
    """Fields of a job request that replace the original's. Null removes one. A repo with no url, or a setup with no command, is added to the original's"""


class EventsToken(Answer):
    events_url: str
    expires_at: datetime


class Key(Answer):
    name: str
    admin: bool
    """It may read the metrics, the status and every key's things"""
    manage: bool
    """An admin that may also act for other keys, and manage keys"""
    agents: list[str] | None = None
    """Default: any"""
    models: list[str] | None = None
    """Default: any"""
    max_running: int | None = None
    max_queued: int | None = None
    requests_per_minute: int | None = None
    tokens_per_day: int | None = None
    usd_per_day: float | None = None
    disk_mb: int | None = None
    max_schedules: int | None = None
    ticks_per_hour: int | None = None
    source: Literal["config", "api"] | str
    created_at: datetime | None
    """Null for a key from the config"""
    created_by: str | None
    revoked_at: datetime | None
    revoked_by: str | None


class KeyRequest(TypedDict, total=False):
    name: Required[str]
    admin: bool
    """It may read the metrics, the status and every key's things"""
    manage: bool
    """An admin that may also act for other keys, and manage keys"""
    agents: list[str]
    """Default: any"""
    models: list[str]
    """Default: any"""
    max_running: int
    max_queued: int
    requests_per_minute: int
    tokens_per_day: int
    usd_per_day: float
    disk_mb: int
    max_schedules: int
    ticks_per_hour: int
    webhook_secret: str | list[str]
    """Signs its webhooks; never shown"""


class CreatedKey(Answer):
    name: str
    admin: bool
    """It may read the metrics, the status and every key's things"""
    manage: bool
    """An admin that may also act for other keys, and manage keys"""
    agents: list[str] | None = None
    """Default: any"""
    models: list[str] | None = None
    """Default: any"""
    max_running: int | None = None
    max_queued: int | None = None
    requests_per_minute: int | None = None
    tokens_per_day: int | None = None
    usd_per_day: float | None = None
    disk_mb: int | None = None
    max_schedules: int | None = None
    ticks_per_hour: int | None = None
    source: Literal["config", "api"] | str
    created_at: datetime | None
    """Null for a key from the config"""
    created_by: str | None
    revoked_at: datetime | None
    revoked_by: str | None
    secret: str
    """Shown only now"""


class Login(Answer):
    proof: str
    """Send it as the header Errand-Login, together with the cookie"""
    expires_at: datetime


class LoginLink(Answer):
    url: str
    """Opens the console, and signs in once"""
    token: str
    expires_at: datetime


class MeLimits(Answer):
    max_running: int | None = None
    max_queued: int | None = None
    requests_per_minute: int | None = None
    tokens_per_day: int | None = None
    usd_per_day: float | None = None
    disk_mb: int | None = None
    max_schedules: int | None = None
    ticks_per_hour: int | None = None


class MeLocal(Answer):
    folder: str
    layout: Literal["chat", "lean"] | str
    quiet: bool
    """Steps and calls are not to be shown"""


class Me(Answer):
    name: str
    admin: bool
    """It may read the metrics, the status and every key's things"""
    manage: bool
    """An admin that may also act for other keys, and manage keys"""
    agents: list[str] | None = None
    """Default: any"""
    models: list[str] | None = None
    """Default: any"""
    limits: MeLimits
    remaining: dict[str, float]
    """What is left of each of its limits"""
    local: MeLocal | None = None
    """Only from errand --ui and --leanui"""


class Model(Answer):
    name: str
    provider: str = "default"


class ScheduleLastTickError(Answer):
    code: str
    message: str


class ScheduleLastTick(Answer):
    at: datetime
    """When it was due"""
    outcome: Literal["accepted", "skipped", "refused", "delayed"] | str
    """A delayed tick is tried again, and a refused one is not"""
    error: ScheduleLastTickError | None


class Schedule(Answer):
    name: str
    key: str
    cron: str
    timezone: str
    job: dict[str, Any]
    """The request of each job, without its secrets"""
    secrets: list[str]
    """What `job` leaves out, such as env.TOKEN"""
    if_running: Literal["skip", "queue"] | str
    """If an earlier job has not ended: make none, or one that waits for it"""
    paused: bool
    next_at: datetime | None
    """Null while it is paused"""
    last_job: str | None
    """The id of the last job that it made"""
    last_tick: ScheduleLastTick | None
    created_at: datetime
    updated_at: datetime


class ScheduleRequest(TypedDict, total=False):
    name: Required[str]
    cron: Required[str]
    """Five fields, or six with the seconds first"""
    timezone: str
    """An IANA name, such as Europe/Paris"""
    job: Required[JobRequest]
    if_running: Literal["skip", "queue"]
    """If an earlier job has not ended: make none, or one that waits for it"""
    paused: bool


class ScheduleChanges(TypedDict, total=False):
    cron: str
    """Five fields, or six with the seconds first"""
    timezone: str
    """An IANA name, such as Europe/Paris"""
    job: dict[str, Any]
    """Fields that replace the job's. Null removes one"""
    if_running: Literal["skip", "queue"]
    """If an earlier job has not ended: make none, or one that waits for it"""
    paused: bool


class Session(Answer):
    id: str
    """Differs between two sessions that had the same name"""
    name: str
    title: str | None = None
    key: str | None = None
    """In a list for every key: whose it is"""
    ttl_seconds: int | None
    distill: bool
    active_job: str | None
    """The first job in its line"""
    usage: Usage | None = None
    """Of its jobs and summaries. Null if it was made before errand counted this"""
    created_at: datetime
    used_at: datetime
    cleared_at: datetime | None = None
    """When its memory was last erased"""


class SessionRequest(TypedDict, total=False):
    name: str
    title: str
    """For people. The chat lists the sessions that have one"""
    ttl_seconds: int | None
    """Idle time until the session is erased; null keeps it"""
    distill: bool
    from_session: str
    """The new session starts as a copy of it"""


class File(Answer):
    path: str
    size: int
    modified_at: datetime
    media_type: str = "application/octet-stream"
    """By its name, such as text/csv"""


class MemorySummary(Answer):
    decisions: list[str]
    constraints: list[str]
    pending: list[str]
    failed_approaches: list[str]
    created_at: str


class MemoryLessonsItem(Answer):
    id: str
    type: str
    """error_pattern or solution"""
    summary: str
    tags: list[str]
    createdAt: str
    context: dict[str, str] | None
    count: int
    lastSeen: str


class MemoryRecentItem(Answer):
    step: int
    type: str
    """success or error"""
    content: str
    toolName: str | None
    ts: str


class Memory(Answer):
    summary: MemorySummary | None
    summary_status: Literal["updating", "current", "behind"] | str = "behind"
    """Whether the summary covers every message, or else whether an update is under way"""
    lessons: list[MemoryLessonsItem]
    recent: list[MemoryRecentItem]


class MessageToolCallsItem(Answer):
    id: str
    name: str
    arguments: dict[str, Any]


class Message(Answer):
    id: str
    """msg_1, msg_2… in the order of the conversation"""
    job: str | None
    """Null if another program wrote the message"""
    role: Literal["user", "assistant", "tool"] | str
    text: str
    images: list[str] | None = None
    """Data URLs, of a user's message or a result"""
    tool_calls: list[MessageToolCallsItem] | None = None
    call_id: str | None = None
    """Of a tool's result"""


class StatusWorkersItem(Answer):
    name: str
    slots: int


class StatusJobs(Answer):
    queued: int
    running: int
    waiting: int


class StatusProvidersItem(Answer):
    name: str
    down: bool
    """One of its models is"""


class ChannelStatus(Answer):
    name: str
    type: str
    """telegram or wechat"""
    key: str
    state: Literal["running", "failing", "stopped"] | str
    """A failing one is being tried again. A stopped one has no worker"""
    worker: str | None
    problem: str | None


class StatusRedis(Answer):
    ready: bool
    used_mb: int | None
    max_mb: int | None
    """Null if it has no limit, or does not tell"""
    warnings: list[str]


class StatusDisk(Answer):
    free_mb: int
    min_free_mb: float
    low: bool
    """Writes are refused, for lack of bytes or inodes"""


class Status(Answer):
    workers: list[StatusWorkersItem] | None
    """The live ones. Null while Redis is away"""
    jobs: StatusJobs | None
    """Of all keys. Null while Redis is away"""
    providers: list[StatusProvidersItem] | None
    """Null while Redis is away"""
    channels: list[ChannelStatus] | None = None
    """Null while Redis is away"""
    redis: StatusRedis
    disk: StatusDisk
    config_error: str | None
    """Why the last edit to the config file is not in force in this process"""


class DailyUsage(Answer):
    day: date
    key: str | None = None
    """In a list for every key: whose it is"""
    model: str
    jobs: int
    input_tokens: int
    cached_input_tokens: int
    """A part of input_tokens"""
    output_tokens: int
    usd: float | None
    """Null if a price is unknown"""


EVENT_CLASSES: dict[str, type[Event]] = {
    "job.queued": JobQueuedEvent,
    "job.started": JobStartedEvent,
    "job.waiting": JobWaitingEvent,
    "job.resumed": JobResumedEvent,
    "message.added": MessageAddedEvent,
    "step.started": StepStartedEvent,
    "text.delta": TextDeltaEvent,
    "reasoning.delta": ReasoningDeltaEvent,
    "step.reset": StepResetEvent,
    "model.replied": ModelRepliedEvent,
    "tool.started": ToolStartedEvent,
    "tool.output": ToolOutputEvent,
    "tool.ended": ToolEndedEvent,
    "action.required": ActionRequiredEvent,
    "action.resolved": ActionResolvedEvent,
    "child_action.required": ChildActionRequiredEvent,
    "child_action.resolved": ChildActionResolvedEvent,
    "context.changed": ContextChangedEvent,
    "setup.output": SetupOutputEvent,
    "check.output": CheckOutputEvent,
    "setup.ended": SetupEndedEvent,
    "check.ended": CheckEndedEvent,
    "push.started": PushStartedEvent,
    "push.ended": PushEndedEvent,
    "pull_request.ready": PullRequestReadyEvent,
    "warning": WarningEvent,
    "job.completed": JobCompletedEvent,
    "job.failed": JobFailedEvent,
    "job.cancelled": JobCancelledEvent,
}
