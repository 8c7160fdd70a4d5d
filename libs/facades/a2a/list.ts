// `ListTasks`. A2A lists tasks by their last change, with a total, and errand lists jobs by their
// creation, with none. So the jobs are taken in spans of a bounded size, newest first, and each span
// is sorted and counted. With one span, which is the usual case, the order and the total are exact.
import { type ListTasksRequest, type ListTasksResponse, TaskState } from '@a2a-js/sdk';
import { z } from 'zod';
import { parseJson } from '#base';
import { countJobChars, type Job, JobId, type JobStatus, parseField, Refusal } from '#protocol';
import { toSession } from './message.js';
import {
  getChangeTime,
  linkPatch,
  listArtifacts,
  parseHistoryLength,
  type TaskScope,
  toState,
  toTask,
} from './task.js';

const SPAN_JOBS = 500;
const SPAN_CHARS = 8 * 1024 * 1024;
/** A task that is under way may have just changed, so it counts as later than all others. */
const UNDER_WAY = '9999-12-31T00:00:00.000Z';

const LIVE: JobStatus[] = ['queued', 'running', 'waiting'];
const STATUSES: Partial<Record<TaskState, JobStatus[]>> = {
  [TaskState.TASK_STATE_SUBMITTED]: ['queued'],
  [TaskState.TASK_STATE_WORKING]: LIVE,
  [TaskState.TASK_STATE_INPUT_REQUIRED]: LIVE,
  [TaskState.TASK_STATE_COMPLETED]: ['completed'],
  [TaskState.TASK_STATE_FAILED]: ['failed'],
  [TaskState.TASK_STATE_CANCELED]: ['cancelled'],
};

const PageSize = z.int().min(1).max(100).default(50);
const Time = z.iso.datetime({ offset: true }).transform(Date.parse).optional();

const Cursor = z.object({
  /** Jobs that are made during the paging would move the first span. */
  before: z.iso.datetime(),
  /** The span is the jobs that are older than `after`, down to `last` once that is known. */
  after: JobId.optional(),
  last: JobId.optional(),
  /** The rank of the last task that was given from this span. */
  rank: z.string().optional(),
  /** The tasks of the spans before this one. */
  passed: z.int().min(0),
});
type Cursor = z.infer<typeof Cursor>;

export async function listTasks(
  scope: TaskScope,
  request: ListTasksRequest,
): Promise<ListTasksResponse> {
  const { status: state, includeArtifacts } = request;
  const pageSize = parseField('pageSize', PageSize, request.pageSize);
  const since = parseField('statusTimestampAfter', Time, request.statusTimestampAfter) ?? 0;
  const historyLength = parseHistoryLength(request.historyLength);
  const cursor = readToken(request.pageToken);
  if (state === TaskState.UNRECOGNIZED)
    throw new Refusal('invalid_request', 'status: must be a state of a task', 'status');
  const isAnyState = state === TaskState.TASK_STATE_UNSPECIFIED;
  if (!isAnyState && !STATUSES[state])
    return { tasks: [], nextPageToken: '', pageSize, totalSize: 0 };

  const { span, hasMore } = await readSpan(scope, request, cursor);
  const matching = span
    .filter((job) => job.parent === null && (isAnyState || toState(job) === state))
    .filter((job) => Date.parse(getChangeTime(job) ?? UNDER_WAY) >= since)
    .toSorted((a, b) => (rank(a) < rank(b) ? 1 : -1));
  const left = matching.filter((job) => cursor.rank === undefined || rank(job) < cursor.rank);
  const page = left.slice(0, pageSize);

  const last = span.at(-1)?.id;
  const totalSize = cursor.passed + matching.length;
  const lastGiven = left.length > pageSize ? page.at(-1) : undefined;
  const nextSpan = { before: cursor.before, after: last ?? cursor.last, passed: totalSize };
  const next = lastGiven ? { ...cursor, last, rank: rank(lastGiven) } : hasMore && nextSpan;
  const tasks = page.map((job) => {
    const artifacts = includeArtifacts ? listArtifacts(job, linkPatch(scope.host, job)) : [];
    return toTask(job, artifacts, historyLength);
  });
  return { tasks, nextPageToken: next ? writeToken(next) : '', pageSize, totalSize };
}

async function readSpan(
  { door, host }: TaskScope,
  { contextId, status }: ListTasksRequest,
  { before, after, last = '' }: Cursor,
): Promise<{ span: Job[]; hasMore: boolean }> {
  await door.reserve('page');
  const jobs = door.errand.jobs.list({
    agent: host.agent.name,
    session: contextId ? toSession(contextId) : undefined,
    status: STATUSES[status],
    created_before: before,
    after,
    limit: SPAN_JOBS + 1,
    signal: door.signal,
  });
  const span: Job[] = [];
  let chars = 0;
  for await (const job of jobs) {
    if (span.length === SPAN_JOBS || chars > SPAN_CHARS || job.id < last)
      return { span, hasMore: true };
    span.push(job);
    chars += countJobChars(job);
  }
  return { span, hasMore: false };
}

/** A greater rank comes first. */
function rank(job: Job): string {
  return `${getChangeTime(job) ?? UNDER_WAY} ${job.id}`;
}

function readToken(token: string): Cursor {
  // The process that made a job may have a clock that is a little ahead.
  if (!token) return { before: new Date(Date.now() + 1000).toISOString(), passed: 0 };
  const cursor = Cursor.safeParse(parseJson(Buffer.from(token, 'base64url').toString())).data;
  if (cursor) return cursor;
  throw new Refusal('invalid_request', 'pageToken: must be a nextPageToken', 'pageToken');
}

function writeToken(cursor: Cursor): string {
  return Buffer.from(JSON.stringify(cursor)).toString('base64url');
}
