// A job as a task.
import {
  type Artifact,
  type Message,
  type Part,
  Role,
  type Task,
  TaskState,
  type TaskStatus,
} from '@a2a-js/sdk';
import { TaskNotFoundError } from '@a2a-js/sdk/errors';
import { z } from 'zod';
import { shorten, stringifyJson } from '#base';
import { type ChildAction, hasCode, ignoreNotFound, type Job, parseField } from '#protocol';
import type { Door } from '../door/index.js';
import { JobWatch, listAwaitedActions, TRUNCATION_NOTE } from '../door/watch.js';
import type { A2aHost } from './card.js';

/** The entries of a job's metadata with the client's ids. A list shows these, and not a job's `origin`. */
export const MESSAGE_ID = 'a2a_message_id';
export const CONTEXT_ID = 'a2a_context_id';

const MAX_HISTORY_CHARS = 64 * 1024;
const PATCH_TYPE = 'text/x-diff';

const HistoryLength = z.int().min(0).optional();

const ENDED_STATES: Partial<Record<Job['status'], TaskState>> = {
  completed: TaskState.TASK_STATE_COMPLETED,
  failed: TaskState.TASK_STATE_FAILED,
  cancelled: TaskState.TASK_STATE_CANCELED,
};

/** One request, to one agent. */
export interface TaskScope {
  door: Door;
  host: A2aHost;
  bodyBytes: number;
}

export async function findJob({ door, host }: TaskScope, id: string): Promise<Job> {
  await door.reserve('job');
  const job = await door.errand.jobs.get(id).catch(ignoreNotFound);
  if (job?.agent === host.agent.name) return job;
  throw new TaskNotFoundError('This agent has no such task.');
}

export function watchTask({ door, bodyBytes }: TaskScope, id: string): JobWatch {
  return new JobWatch(door, id, bodyBytes);
}

export function parseHistoryLength(given: number | undefined): number | undefined {
  return parseField('historyLength', HistoryLength, given);
}

/** The task with all of its artifacts. */
export async function readTask(
  scope: TaskScope,
  job: Job,
  { historyLength }: { historyLength?: number } = {},
): Promise<Task> {
  return toTask(job, await readArtifacts(scope, job), parseHistoryLength(historyLength));
}

export function toTask(job: Job, artifacts: Artifact[], historyLength?: number): Task {
  const { id, prompt, metadata } = job;
  const messageId = metadata[MESSAGE_ID] ?? id;
  const asked = { ...toMessage(job, messageId, toTextPart(prompt)), role: Role.ROLE_USER };
  return {
    id,
    contextId: getContextId(job),
    status: toStatus(job),
    artifacts,
    history: historyLength === 0 || prompt.length > MAX_HISTORY_CHARS ? [] : [asked],
    metadata: describeWork(job),
  };
}

export function getContextId({ metadata, session }: Job): string {
  return metadata[CONTEXT_ID] ?? session;
}

/** What A2A has no place for. */
export function describeWork(job: Job): Task['metadata'] {
  const { session, model, error, usage, steps, last_check, pushed, metadata } = job;
  return { errand: { session, model, error, usage, steps, last_check, pushed, metadata } };
}

export function toState(job: Job): TaskState {
  if (listAwaitedActions(job).length > 0) return TaskState.TASK_STATE_INPUT_REQUIRED;
  const isNew = job.status === 'queued' && job.started_at === null;
  return (
    ENDED_STATES[job.status] ??
    (isNew ? TaskState.TASK_STATE_SUBMITTED : TaskState.TASK_STATE_WORKING)
  );
}

/** With a `watch` that has read the job's end, it also tells of an answer that was cut off. */
export function toStatus(job: Job, watch?: JobWatch): TaskStatus {
  const { id, error } = job;
  const actions = listAwaitedActions(job);
  const [first] = actions;
  const question =
    first && toMessage(job, first.id, toTextPart(describeAction(first)), toDataPart({ actions }));
  const failure =
    error && toMessage(job, `${id}-error`, toTextPart(error.message), toDataPart({ error }));
  const note = watch?.isTruncated
    ? toMessage(job, `${id}-cut`, toTextPart(TRUNCATION_NOTE))
    : undefined;
  const message = question ?? failure ?? note;
  return { state: toState(job), message, timestamp: getChangeTime(job) };
}

/** When a job took its status. One that is under way does not say. */
export function getChangeTime({ created_at, started_at, ended_at }: Job): string | undefined {
  return ended_at ?? (started_at === null ? created_at : undefined);
}

function describeAction({ type, name, arguments: input }: ChildAction): string {
  const call = `${name} ${shorten(stringifyJson(input), MAX_HISTORY_CHARS)}`;
  return type === 'tool'
    ? `Reply with the output of this call: ${call}`
    : `Reply "allow" to let this call run. Any other text rejects it: ${call}`;
}

export function toMessage(job: Job, messageId: string, ...parts: Part[]): Message {
  const ids = { messageId, taskId: job.id, contextId: getContextId(job) };
  const unused = { metadata: undefined, extensions: [], referenceTaskIds: [] };
  return { ...ids, ...unused, role: Role.ROLE_AGENT, parts };
}

/** A patch that is too large for a message is a link. One that has been erased is left out. */
export async function readArtifacts({ door, host }: TaskScope, job: Job): Promise<Artifact[]> {
  if (!job.changes?.length) return listArtifacts(job, undefined);
  try {
    const value = Buffer.from(await door.errand.jobs.diff(job.id));
    return listArtifacts(job, { $case: 'raw', value });
  } catch (error) {
    if (!hasCode(error, 'too_large', 'not_found')) throw error;
    return listArtifacts(job, error.code === 'too_large' ? linkPatch(host, job) : undefined);
  }
}

export function linkPatch({ baseUrl }: A2aHost, { id, changes }: Job): Part['content'] {
  return changes?.length ? { $case: 'url', value: `${baseUrl}/v1/jobs/${id}/diff` } : undefined;
}

export function listArtifacts({ id, output, result }: Job, patch: Part['content']): Artifact[] {
  return [
    output ? toArtifact('answer', toTextPart(output)) : [],
    result === null ? [] : toArtifact('result', toDataPart(result)),
    patch ? toArtifact('patch', { ...toPart(patch, PATCH_TYPE), filename: `${id}.patch` }) : [],
  ].flat();
}

export function toArtifact(name: string, part: Part): Artifact {
  const unused = { description: '', metadata: undefined, extensions: [] };
  return { ...unused, artifactId: name, name, parts: [part] };
}

export function toTextPart(value: string): Part {
  return toPart({ $case: 'text', value }, 'text/plain');
}

/** A2A's numbers are doubles, so an integer that one would round goes as a string of its digits. */
function toDataPart(data: unknown): Part {
  const value: unknown = JSON.parse(JSON.stringify(data));
  return toPart({ $case: 'data', value }, 'application/json');
}

function toPart(content: Part['content'], mediaType: string): Part {
  return { content, mediaType, filename: '', metadata: undefined };
}
