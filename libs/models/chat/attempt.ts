import { createParser } from 'eventsource-parser';
import type { Dispatcher } from 'undici';
import { ModelError, type ModelRequest, type Reply, type ReplyListener } from '#agent';
import { type ModelClient, readText, streamText } from '../client.js';
import { EmptyReplyError } from '../failures.js';
import type { Quirks } from '../quirks.js';
import { parseChunk, throwIfFailure } from './chunk.js';
import { MAX_REPLY_CHARS, ReplyDraft, type ToolSetup } from './draft.js';
import { buildRequestBody } from './request.js';

/** How long a server gets to close its response after the reply is whole. */
const DRAIN_MS = 1000;

export interface Timeouts {
  firstTokenSeconds: number;
  idleSeconds: number;
}

export interface Attempt {
  /** The model's name in the catalog. `request` has the server's name for it. */
  name: string;
  request: ModelRequest;
  quirks: Quirks;
  toolSetup: ToolSetup;
}

/** Sends one streamed request, and reads its whole reply. */
export async function attemptReply(
  client: ModelClient,
  { name, request, quirks, toolSetup }: Attempt,
  listener: ReplyListener & { onFirstToken: () => void },
  timeouts: Timeouts,
  signal: AbortSignal,
): Promise<Reply> {
  const connection = new AbortController();
  const hangUp = (): void => connection.abort();
  const failAfterSilence = (seconds: number): NodeJS.Timeout =>
    setTimeout(() => {
      connection.abort(new ModelError(`The model server sent nothing for ${seconds} s.`, true));
    }, seconds * 1000);

  const draft = new ReplyDraft(toolSetup, listener);
  let timer = failAfterSilence(timeouts.firstTokenSeconds);
  signal.addEventListener('abort', hangUp);
  try {
    const body = buildRequestBody(request, quirks);
    const events = readEvents(await client.send('chat/completions', connection.signal, body));
    let next = await events.next();
    for (; !next.done && next.value !== '[DONE]'; next = await events.next()) {
      signal.throwIfAborted();
      const before = draft.size;
      draft.add(parseChunk(next.value));
      // Comments and empty chunks come from the server, and do not show that the model works.
      if (draft.size === before) continue;
      if (before === 0) {
        listener.onFirstToken();
        clearTimeout(timer);
        timer = failAfterSilence(timeouts.idleSeconds);
      } else timer.refresh();
    }
    signal.throwIfAborted();
    if (next.done && !draft.finishReason) {
      if (draft.size === 0) throw new EmptyReplyError(true);
      throw new ModelError('The model server ended its stream in mid reply.', true);
    }
    void drain(events, hangUp);
  } catch (error) {
    hangUp();
    throw connection.signal.reason instanceof ModelError ? connection.signal.reason : error;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', hangUp);
  }
  return { ...draft.finish(), model: name };
}

/** Gives each event's data, `[DONE]` included, since some servers never close the socket. */
async function* readEvents(response: Dispatcher.ResponseData): AsyncGenerator<string, void> {
  const { headers, body } = response;
  const format = String(headers['content-type']);
  if (/^(text\/html|application\/json)/.test(format)) {
    throwIfFailure(await readText(body));
    throw new ModelError(`The model server answered with ${format}, not with a stream.`, false);
  }
  const ready: string[] = [];
  const parser = createParser({
    maxBufferSize: MAX_REPLY_CHARS,
    onEvent: ({ data }) => ready.push(data.trim()),
    onError({ type, field, value }) {
      if (type === 'max-buffer-size-exceeded')
        throw new ModelError('A chunk is over 64 MB.', false);
      // Older llama.cpp servers report a failure in a field of their own.
      if (field === 'error') ready.push(`{"error":${value}}`);
    },
  });
  for await (const text of streamText(body)) {
    parser.feed(text);
    yield* ready.splice(0).filter(Boolean);
  }
}

/** Reading to the end lets the next request use the same connection. */
async function drain(rest: AsyncGenerator<string, void>, hangUp: () => void): Promise<void> {
  const timer = setTimeout(hangUp, DRAIN_MS).unref();
  const next = await rest.next().catch(() => undefined);
  clearTimeout(timer);
  if (!next?.done) hangUp();
}
