// What a message does: it starts a task, answers its question, or steers it.
import type { Message, SendMessageRequest } from '@a2a-js/sdk';
import { UnsupportedOperationError } from '@a2a-js/sdk/errors';
import { z } from 'zod';
import { shorten } from '#base';
import {
  ActionAnswer,
  type ChildAction,
  hasCode,
  hasEnded,
  type Job,
  type JobEvent,
  parseField,
  parseRequest,
  Refusal,
} from '#protocol';
import { readIdempotencyKey } from '../door/http.js';
import { findActionOwner, type JobWatch, listAwaitedActions } from '../door/watch.js';
import { type Content, identify, readContent, toJobRequest, toPrompt } from './message.js';
import { noPush } from './refusal.js';
import { findJob, getContextId, parseHistoryLength, type TaskScope, watchTask } from './task.js';

const MAX_REASON_CHARS = 3999;

const NamedAnswer = z.looseObject({ action: z.string().optional() });

/** The job as the message has left it, and the place from which its updates are new. */
interface Sent {
  job: Job;
  watch: JobWatch;
}

export async function send(scope: TaskScope, request: SendMessageRequest): Promise<Sent> {
  const { door, host } = scope;
  const { message, metadata, configuration } = request;
  if (!message?.messageId) {
    const param = message ? 'message.messageId' : 'message';
    throw new Refusal('invalid_request', `${param}: is required`, param);
  }
  if (configuration?.taskPushNotificationConfig) throw noPush();
  parseHistoryLength(configuration?.historyLength);
  const idempotencyKey = readIdempotencyKey(door.request) ?? identify(host.agent.name, request);
  if (message.taskId) return reply(scope, message, idempotencyKey);

  const fields = toJobRequest(host.agent.name, message, metadata);
  const job = await door.errand.jobs.create(fields, { idempotencyKey });
  const watch = watchTask(scope, job.id);
  if (job.started_at === null || hasEnded(job.status)) return { job, watch };
  // The message has been sent before, and its job is under way.
  await watch.catchUp();
  return { job: await findJob(scope, job.id), watch };
}

async function reply(scope: TaskScope, message: Message, idempotencyKey: string): Promise<Sent> {
  const { jobs, files } = scope.door.errand;
  const content = readContent(message);
  // The job is read before its log. So if a copy of this message is not in the log yet, the job's
  // question is the one that the copy answers, and only one of the two can settle it.
  const job = await findJob(scope, message.taskId);
  if (message.contextId && message.contextId !== getContextId(job)) {
    const param = 'message.contextId';
    throw new Refusal('invalid_request', `${param}: is not that of the task`, param);
  }
  const watch = watchTask(scope, job.id);
  const given = await readAnswerIds(scope, watch);
  const isRepeated = given.has(idempotencyKey);
  if (hasEnded(job.status) && !isRepeated) {
    const advice = 'Send a message with its contextId alone to start the next one.';
    throw new UnsupportedOperationError(`This task has ended. ${advice}`);
  }

  const awaited = listAwaitedActions(job);
  const answers = readAnswers(content, isRepeated ? [] : awaited);
  if (!isRepeated)
    for (const { path, bytes } of content.files) await files.write(job.session, path, bytes);
  if (answers.length === 0 && !isRepeated) {
    const { images } = content;
    const text = toPrompt(content);
    const steered = await jobs.message(job.id, { text, images }, { idempotencyKey });
    // A job that has just ended gets a follow-up, which is the task that has the message.
    if (steered.id !== job.id) return { job: steered, watch: watchTask(scope, steered.id) };
  }
  for (const { action, answer } of answers) {
    await jobs
      .answer(findActionOwner(job, action), action, { ...answer, answer_id: idempotencyKey })
      .catch(async (error: unknown) => {
        // A child's action that has been settled is no longer found through its parent.
        const isSettled = hasCode(error, 'conflict', 'not_found');
        if (isSettled && isRepeated) return;
        const byCopy = isSettled && (await readAnswerIds(scope, watch)).has(idempotencyKey);
        if (!byCopy) throw error;
      });
  }
  return { job: await findJob(scope, job.id), watch };
}

/**
 * Catches up with a job, and gives the ids of the answers that it and its children got meanwhile.
 * Without them, an "allow" that is sent again would allow the next call.
 */
async function readAnswerIds({ door }: TaskScope, watch: JobWatch): Promise<Set<string>> {
  const ids = new Set<string>();
  const children = new Set<string>();
  function note({ type, data }: JobEvent): void {
    if (type === 'action.resolved' && data.answer_id) ids.add(data.answer_id);
  }
  await watch.catchUp((event) => {
    note(event);
    if (event.type === 'child_action.resolved') children.add(event.data.job);
  });
  try {
    for (const child of children) {
      const options = { follow: false, signal: door.signal };
      for await (const event of door.errand.jobs.events(child, options)) note(event);
    }
  } catch (error) {
    if (!hasCode(error, 'not_found')) throw error;
  }
  return ids;
}

interface Answer {
  action: string;
  answer: ActionAnswer;
}

/** A data part that names its action answers that. Anything else answers the first that is awaited. */
function readAnswers(content: Content, [first]: ChildAction[]): Answer[] {
  const answers = content.data.flatMap((data) => {
    if (!first && NamedAnswer.safeParse(data).data?.action === undefined) return [];
    const { action = first?.id ?? '', ...answer } = parseField('data', NamedAnswer, data);
    return { action, answer: parseRequest(ActionAnswer, answer) };
  });
  if (!first || answers.length > 0) return answers;
  if (content.images.length > 0) {
    const message = 'An image in an answer needs a filename, to be saved under.';
    throw new Refusal('invalid_request', message, 'message.parts');
  }
  const text = toPrompt(content);
  if (first.type === 'tool') return [{ action: first.id, answer: { output: text } }];
  const answer: ActionAnswer =
    content.texts.join('\n').trim() === 'allow'
      ? { decision: 'allow' }
      : { decision: 'reject', reason: shorten(text, MAX_REASON_CHARS) };
  return [{ action: first.id, answer }];
}
