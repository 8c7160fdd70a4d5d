import { unlessAborted } from '#base';
import type { Action, Job, JobEvent } from '#protocol';
import type { Answerer, Handlers } from './answerer.js';
import type { Abortable } from './options.js';
import { onAbort } from './signals.js';
import { notErrand } from './tolerant.js';

export interface FollowOptions extends Handlers, Abortable {
  /** The next event waits for a promise that this returns. */
  onEvent?: (event: JobEvent) => unknown;
}

export async function followJob(
  read: (signal: AbortSignal) => AsyncIterable<JobEvent>,
  answerer: Answerer,
  options: FollowOptions,
): Promise<Job> {
  const following = new AbortController();
  const unlink = onAbort(options.signal, () => following.abort(options.signal?.reason));
  const open = new Map<string, AbortController>();
  // Answers are made one at a time, in the model's order. The events go on meanwhile, because one
  // may say that an answer is no longer wanted.
  let answering = Promise.resolve();

  function take(job: string, action: Action): void {
    const wanted = new AbortController();
    open.set(action.id, wanted);
    answering = answering
      .then(() => answerer.answer(job, action, options, wanted.signal))
      .catch((error: unknown) => {
        if (!wanted.signal.aborted) following.abort(error);
      });
  }

  try {
    for await (const event of read(following.signal)) {
      await unlessAborted(Promise.resolve(options.onEvent?.(event)), following.signal);
      switch (event.type) {
        case 'action.required':
          take(event.job, event.data);
          break;
        case 'action.resolved':
          open.get(event.data.id)?.abort();
          open.delete(event.data.id);
          break;
        case 'job.completed':
        case 'job.failed':
        case 'job.cancelled':
          return event.data;
        default:
      }
    }
    throw notErrand('the job has no final event');
  } finally {
    unlink();
    for (const wanted of open.values()) wanted.abort();
  }
}
