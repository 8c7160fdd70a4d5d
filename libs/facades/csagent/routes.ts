// CSAgent's two routes, on one session of an `Errand`.
import type { IncomingMessage, ServerResponse } from 'node:http';
import {
  type Errand,
  ErrandError,
  type Follower,
  hasCode,
  type Job,
  type NewJob,
  Refusal,
  Transcript,
} from '#protocol';
import { ChatRefusal, sendText } from './refusal.js';
import { type Meter, readChatRequest, readConfirmation } from './request.js';
import { type SubmittedJob, submitWithTask } from './task.js';
import { type ChatEvent, createTranslator, toFrame, type Wording } from './translate.js';

/** A reader that takes nothing for this long is dropped. */
const STALL_MS = 30_000;

/** What a server hands to a route, for one request. */
export interface ChatHost extends Wording {
  errand: Errand;
  /** This session is CSAgent's one conversation. */
  session: string;
  /** Gives further fields of the job, such as its approvals. */
  jobFields?: () => Partial<NewJob>;
  /** The task of a request that names none. */
  task?: string;
  /** Ends the reading early. Without it, a job is followed to its end even if its client leaves. */
  signal?: AbortSignal;
  meterForm?: Meter;
  onAccepted?: (job: Job) => void;
  /** May answer a confirmation in the client's place. */
  ask?: Follower['ask'];
  /** Runs before the stream closes. Text that it returns is sent as a warning. */
  afterJob?: () => Promise<string | undefined>;
}

/** `GET` and `POST /api/chat`. */
export async function answerChat(
  host: ChatHost,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { signal, ask } = host;
  // A HEAD would start a job that nobody reads.
  requireMethod(response, 'GET', 'POST');
  const { job, follow } = await submitChat(host, request);
  host.onAccepted?.(job);

  const send = openStream(response);
  const translate = createTranslator(host);
  try {
    await follow({ signal, ask, onItem: (item) => send(translate(item)) });
    const warning = await host.afterJob?.();
    if (warning) await send([{ type: 'warning', data: warning }]);
  } catch (error) {
    const why = error instanceof ErrandError ? error.message : undefined;
    if (why === undefined && !signal?.aborted) throw error;
    // Clients read until the stream closes, and would take the last thought for the answer.
    const data = why ?? 'The server closed this stream before the run ended.';
    void send([{ type: 'error', data }]);
  }
  response.end();
}

/** This is apart from the stream, so that the form and its image are not held for as long. */
async function submitChat(host: ChatHost, request: IncomingMessage): Promise<SubmittedJob> {
  const { task = host.task, ...asked } = await readChatRequest(request, host.meterForm);
  const fields = { ...host.jobFields?.(), ...asked, session: host.session };
  return submitWithTask(host.errand, fields, task);
}

/** `POST /api/confirm`. */
export async function answerConfirm(
  host: ChatHost,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  requireMethod(response, 'POST');
  const isAllowed = await readConfirmation(request);
  const wasPending = await settlePending(host, isAllowed).catch((error: unknown) => {
    // There is no such session, or another answer came first.
    if (hasCode(error, 'not_found', 'conflict')) return false;
    throw host.signal?.aborted ? new Refusal('unavailable', 'The server is closing.') : error;
  });
  if (!wasPending) throw new ChatRefusal(409, 'no pending confirmation');
  sendText(response, 200, 'ok');
}

/** What is pending is read from the job's events, so any process can take the answer. */
async function settlePending(host: ChatHost, isAllowed: boolean): Promise<boolean> {
  const { errand, session, signal } = host;
  const { active_job: id } = await errand.sessions.get(session, { signal });
  if (id === null) return false;
  const { asked } = await Transcript.read(errand.jobs.events(id, { follow: false, signal }));
  const action = [...asked.values()].find(({ type }) => type === 'approval');
  if (!action) return false;
  await errand.jobs.answer(action.job, action.id, { decision: isAllowed ? 'allow' : 'reject' });
  return true;
}

export function requireMethod(response: ServerResponse, ...allowed: string[]): void {
  if (allowed.includes(response.req.method ?? '')) return;
  response.setHeader('Allow', allowed.join(', '));
  throw new ChatRefusal(405, 'Method Not Allowed');
}

export function startEventStream(response: ServerResponse): void {
  response.writeHead(200, {
    'Content-Type': 'text/event-stream',
    'Cache-Control': 'no-cache',
    'X-Accel-Buffering': 'no',
  });
  response.flushHeaders();
  response.setTimeout(STALL_MS, () => response.writableNeedDrain && response.destroy());
}

/** Returns a function that sends events. It waits for a slow client, but not for one that left. */
function openStream(response: ServerResponse): (events: ChatEvent[]) => Promise<void> {
  startEventStream(response);
  let resume = (): void => undefined;
  for (const event of ['drain', 'close']) response.on(event, () => resume());
  let lastId = 0;
  return async (events) => {
    if (response.destroyed || events.length === 0) return;
    const hasRoom = response.write(events.map((event) => toFrame(++lastId, event)).join(''));
    if (!hasRoom) await new Promise<void>((resolve) => (resume = resolve));
  };
}
