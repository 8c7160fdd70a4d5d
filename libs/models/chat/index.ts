// Chat completions, which nearly every server speaks.
import { createParser } from 'eventsource-parser';
import type { Dispatcher } from 'undici';
import { ModelError } from '#agent';
import { readText, streamText } from '../client.js';
import { END, type WireFormat } from '../wire.js';
import { parseChunk, throwIfFailure } from './chunk.js';
import { MAX_REPLY_CHARS } from './draft.js';
import { findRejectedCall } from './rejected-call.js';
import { buildRequestBody, selectOptions } from './request.js';

export const chat: WireFormat = {
  selectOptions,

  // OpenAI's newer models call tools only there, and their refusals say so.
  learnQuirk: (body) => (/\bv1\/responses\b/.test(body) ? { needsResponses: true } : undefined),

  async *stream(client, request, quirks, signal) {
    const body = buildRequestBody(request, quirks);
    try {
      const response = await client.send('chat/completions', signal, body, request.traceparent);
      for await (const data of readEvents(response)) {
        yield data === '[DONE]' ? END : parseChunk(data);
      }
    } catch (error) {
      const rejectedCall = request.tools.length > 0 && findRejectedCall(client.toModelError(error));
      if (!rejectedCall) throw error;
      yield { rejectedCall };
      yield END;
    }
  },
};

export async function requireStream({ headers, body }: Dispatcher.ResponseData): Promise<void> {
  const format = String(headers['content-type']);
  if (/^(text\/html|application\/json)/.test(format)) {
    throwIfFailure(await readText(body));
    throw new ModelError(`The model server answered with ${format}, not with a stream.`, false);
  }
}

async function* readEvents(response: Dispatcher.ResponseData): AsyncGenerator<string, void> {
  await requireStream(response);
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
  for await (const text of streamText(response.body)) {
    parser.feed(text);
    yield* ready.splice(0).filter(Boolean);
  }
}
