// Anthropic's Messages API.
import type { Anthropic } from '@anthropic-ai/sdk';
import { QUIET_CLIENT, readEvents } from '../native/events.js';
import type { WireFormat } from '../wire.js';
import { learnQuirk, selectOptions } from './options.js';
import { MessageReader } from './reply.js';
import { buildRequest } from './request.js';

/** The attempt has time limits of its own. */
const NO_IDLE_LIMIT = null;

let sdk: Anthropic | undefined;

export const anthropic: WireFormat = {
  selectOptions,
  learnQuirk,

  async *stream(client, request, quirks, signal) {
    // Under Jest, two imports at once can fail if they share modules.
    const { Anthropic } = await import('@anthropic-ai/sdk');
    const { Stream } = await import('@anthropic-ai/sdk/streaming');
    sdk ??= new Anthropic({ ...QUIET_CLIENT, openTelemetry: false });
    const { body, seal } = buildRequest(request, quirks);
    const answer = await client.send('messages', signal, body, request.traceparent);
    const events = readEvents(answer, (response) =>
      Stream.fromSSEResponse(response, new AbortController(), sdk, undefined, NO_IDLE_LIMIT),
    );
    yield* new MessageReader(seal).read(events);
  },
};
