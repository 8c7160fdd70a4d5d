import { createParser } from 'eventsource-parser';
import { isFinalEvent, JobEvent } from '#protocol';
import { connectionFailed, type Http } from './http.js';
import type { Abortable } from './options.js';
import { Backoff } from './retry.js';
import { notErrand, readTolerantly } from './tolerant.js';

export interface EventsOptions extends Abortable {
  /** The id of the last event that you have. */
  after?: number;
}

/** Each event once and in order, to the final one, over as many connections as that takes. */
export async function* readEvents(
  http: Http,
  path: string,
  { after = 0, signal }: EventsOptions,
): AsyncGenerator<JobEvent, void> {
  const backoff = new Backoff(http.settings, signal);
  const broken = (why: string): Error => connectionFailed(http.settings.url, why);
  let last = after;
  for (;;) {
    let hasFinal = false;
    const arrived: string[] = [];
    const decoder = new TextDecoder();
    const parser = createParser({
      onEvent: ({ data }) => arrived.push(data),
      onComment: () => backoff.reset(),
    });
    const chunks = http.tryOnce({ path, query: { after: last }, signal }, ({ status, headers }) => {
      hasFinal = status === 204;
      if (!hasFinal && !headers.get('Content-Type')?.startsWith('text/event-stream'))
        throw notErrand('not an event stream');
    });
    try {
      for await (const chunk of chunks) {
        parser.feed(decoder.decode(chunk, { stream: true }));
        for (const json of arrived.splice(0)) {
          const event = readTolerantly(JobEvent, json);
          if (event.id <= last) continue;
          if (event.id !== last + 1) throw broken(`event ${last + 1} is missing`);
          last = event.id;
          backoff.reset();
          signal?.throwIfAborted();
          yield event;
          if (isFinalEvent(event.type)) return;
        }
      }
      if (hasFinal) return;
      throw broken('the stream ended before the job');
    } catch (error) {
      await backoff.after(error);
    }
  }
}
