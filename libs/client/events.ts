import { createParser } from 'eventsource-parser';
import { type EventsOptions, isFinalEvent, JobEvent } from '#protocol';
import { connectionFailed, type Http, notErrand, readTolerantly } from './http.js';
import { Backoff } from './retry.js';

/** Each event once and in order, to the final one, over as many connections as that takes. */
export async function* readEvents(
  http: Http,
  path: string,
  { after = 0, follow = true, signal }: EventsOptions,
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
    // Servers from before `follow` refuse a query that names it.
    const query = { after: last, follow: follow ? undefined : 'false' };
    const chunks = http.tryOnce({ path, query, signal }, ({ status, headers }) => {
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
      if (hasFinal || !follow) return;
      throw broken('the stream ended before the job');
    } catch (error) {
      await backoff.after(error);
    }
  }
}
