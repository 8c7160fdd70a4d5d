// OpenAI's Responses API.
import type { OpenAI } from 'openai';
import { QUIET_CLIENT, readEvents } from '../native/events.js';
import type { WireFormat } from '../wire.js';
import { ResponseReader } from './reply.js';
import { buildRequest, selectOptions } from './request.js';

/** llama.cpp's words. */
const TEXT_ONLY_RESULTS = /output of tool call should be/i;

let sdk: OpenAI | undefined;

export const responses: WireFormat = {
  selectOptions,

  learnQuirk: (body, known) =>
    TEXT_ONLY_RESULTS.test(body) && !known.imagesFromUser ? { imagesFromUser: true } : undefined,

  async *stream(client, request, quirks, signal) {
    // Under Jest, two imports at once can fail if they share modules.
    const { OpenAI } = await import('openai');
    const { Stream } = await import('openai/streaming');
    sdk ??= new OpenAI(QUIET_CLIENT);
    const { body, seal } = buildRequest(request, quirks);
    const answer = await client.send('responses', signal, body, request.traceparent);
    const events = readEvents(answer, (response) =>
      Stream.fromSSEResponse(response, new AbortController(), sdk),
    );
    yield* new ResponseReader(seal, Number(body.max_output_tokens ?? Infinity)).read(events);
  },
};
