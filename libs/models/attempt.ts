import { createParser } from 'eventsource-parser';
import type OpenAI from 'openai';
import { ModelError, type ModelRequest, type Reply, type ReplyListener } from '#agent';
import { Draft, type Expected, MAX_REPLY_CHARS } from './assemble.js';
import { parseChunk, throwIfFailure } from './chunk.js';
import { readSome, textOf } from './client.js';
import { EmptyReply } from './failures.js';
import type { Quirks } from './quirks.js';
import { requestBody } from './request-body.js';

/** How long a server gets to close its response after the reply is whole. */
const LINGER_MS = 1000;

export interface Patience {
  firstTokenSeconds: number;
  idleSeconds: number;
}

export interface AttemptListener extends ReplyListener {
  onFirstToken: () => void;
}

export interface Attempt {
  /** The model's name in the catalog. `request` has the server's name for it. */
  name: string;
  request: ModelRequest;
  quirks: Quirks;
  expected: Expected;
}

/** One streamed request, read to a whole reply. */
export async function attemptReply(
  openai: OpenAI,
  { name, request, quirks, expected }: Attempt,
  listener: AttemptListener,
  patience: Patience,
  signal: AbortSignal,
): Promise<Reply> {
  const connection = new AbortController();
  const hangUp = (): void => connection.abort();
  const silence = (seconds: number): NodeJS.Timeout =>
    setTimeout(() => {
      connection.abort(new ModelError(`The model server sent nothing for ${seconds} s.`, true));
    }, seconds * 1000);

  const draft = new Draft(expected, listener);
  let timer = silence(patience.firstTokenSeconds);
  signal.addEventListener('abort', hangUp);
  try {
    const response = await openai
      .post('/chat/completions', { body: requestBody(request, quirks), signal: connection.signal })
      .asResponse();
    const events = eventData(response);
    let next = await events.next();
    for (; !next.done && next.value !== '[DONE]'; next = await events.next()) {
      signal.throwIfAborted();
      const before = draft.size;
      draft.add(parseChunk(next.value));
      // Comments and empty chunks show that the server lives, not that the model does.
      if (draft.size === before) continue;
      if (before === 0) {
        listener.onFirstToken();
        clearTimeout(timer);
        timer = silence(patience.idleSeconds);
      } else timer.refresh();
    }
    signal.throwIfAborted();
    if (next.done && !draft.finishReason) {
      if (draft.size === 0) throw new EmptyReply(true);
      throw new ModelError('The model server ended its stream in mid reply.', true);
    }
    void linger(events, hangUp);
  } catch (error) {
    hangUp();
    throw connection.signal.reason instanceof ModelError ? connection.signal.reason : error;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', hangUp);
  }
  return { ...draft.finish(), model: name };
}

/** The SDK's own reader hides `[DONE]`, and waits for a socket that some servers never close. */
async function* eventData(response: Response): AsyncGenerator<string, void> {
  const type = response.headers.get('content-type') ?? '';
  if (/^(text\/html|application\/json)/.test(type)) {
    throwIfFailure(await readSome(response));
    throw new ModelError(`The model server answered with ${type}, not with a stream.`, false);
  }
  const ready: string[] = [];
  const parser = createParser({
    onEvent: ({ data }) => ready.push(data.trim()),
    // Older llama.cpp servers report a failure in a field of their own.
    onError: ({ field, value }) => field === 'error' && ready.push(`{"error":${value}}`),
  });
  let unparsed = 0;
  for await (const text of textOf(response)) {
    parser.feed(text);
    unparsed = ready.length > 0 ? 0 : unparsed + text.length;
    if (unparsed > MAX_REPLY_CHARS) throw new ModelError('A chunk is over 64 MB.', false);
    yield* ready.splice(0).filter(Boolean);
  }
}

/** Reading to the end lets the next request use the same connection. */
async function linger(rest: AsyncGenerator<string, void>, hangUp: () => void): Promise<void> {
  const timer = setTimeout(hangUp, LINGER_MS).unref();
  const next = await rest.next().catch(() => undefined);
  clearTimeout(timer);
  if (!next?.done) hangUp();
}
