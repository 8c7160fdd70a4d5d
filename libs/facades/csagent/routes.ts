import type { IncomingMessage, ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { codeOf } from '#base';
import { isFinalEvent, type JobEvent, JobRequest, parseOrThrow, Refusal } from '#protocol';
import { type ChatEvent, frameOf } from './events.js';
import { readBody } from './form.js';
import { ChatRefusal, sendText } from './refusal.js';
import { readChatRequest } from './request.js';
import { NOT_STARTED, translate } from './translate.js';

const MAX_ANSWER_BYTES = 1024;
/** A reader that takes nothing for this long is dropped. */
const STALL_MS = 30_000;

/** One conversation, whose jobs run in the order of their submission. */
export interface Conversation {
  /** The workspace's path, as results show it. */
  root: string;
  /** Gives the job's events. They may stop early if the reader leaves or the server closes. */
  submit(request: JobRequest, task: string | undefined): Promise<AsyncIterable<JobEvent>>;
  /** Settles the pending confirmation. False if there is none. */
  confirm(allowed: boolean): Promise<boolean>;
}

/** `GET` and `POST /api/chat`. */
export async function answerChat(
  conversation: Conversation,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  // A HEAD would start a job that nobody reads.
  requireMethod(request, response, ['GET', 'POST']);
  const { task, ...asked } = await readChatRequest(request);
  const events = await conversation.submit(
    parseOrThrow(JobRequest, asked, ({ message }) => new ChatRefusal(400, message)),
    task,
  );
  response.writeHead(200, {
    'Content-Type': 'text/event-stream',
    'Cache-Control': 'no-cache',
    'X-Accel-Buffering': 'no',
  });
  response.flushHeaders();
  response.setTimeout(STALL_MS, () => response.writableNeedDrain && response.destroy());
  await pipeline(framesOf(tell(events, conversation.root)), response).catch((error: unknown) => {
    if (codeOf(error) !== 'ERR_STREAM_PREMATURE_CLOSE') throw error;
  });
}

/** `POST /api/confirm`. */
export async function answerConfirm(
  conversation: Conversation,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  requireMethod(request, response, ['POST']);
  const body = await readBody(request, MAX_ANSWER_BYTES);
  if (!body) throw new ChatRefusal(413, 'Answer too large (max 1 KB)');
  const allowed = body.toString().trim().toLowerCase() === 'true';
  if (!(await conversation.confirm(allowed))) throw new ChatRefusal(409, 'no pending confirmation');
  sendText(response, 200, 'ok');
}

function requireMethod(
  { method = '' }: IncomingMessage,
  response: ServerResponse,
  allowed: string[],
): void {
  if (allowed.includes(method)) return;
  response.setHeader('Allow', allowed.join(', '));
  throw new ChatRefusal(405, 'Method Not Allowed');
}

async function* tell(events: AsyncIterable<JobEvent>, root: string): AsyncGenerator<ChatEvent> {
  let progress = NOT_STARTED;
  let hasEnded = false;
  let why = 'The server closed this stream before the run ended.';
  try {
    for await (const event of events) {
      let told: ChatEvent[];
      [progress, told] = translate(progress, event, root);
      hasEnded ||= isFinalEvent(event.type);
      yield* told;
    }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    why = error.message;
  }
  // Clients read until the stream closes, and would take the last thought for the answer.
  if (!hasEnded) yield { type: 'error', data: why };
}

async function* framesOf(events: AsyncIterable<ChatEvent>): AsyncGenerator<string> {
  let id = 0;
  for await (const event of events) yield frameOf(++id, event);
}
