import { unlessAborted } from '#base';
import { Action, type ActionAnswer, type ChildAction } from './actions.js';
import type { Abortable, Jobs } from './errand.js';
import { ErrandError, hasCode } from './errors.js';
import { hasEnded } from './job.js';
import { type Call, type EndItem, type Item, readItems, readTranscript } from './transcript.js';

/** Whoever follows a job. An abort stops the following, and the job goes on. */
export interface Follower extends Abortable {
  /** The next item waits for a promise that this returns. */
  onItem?: (item: Item) => unknown;
  /**
   * Is asked about one open action at a time, and returns undefined to leave it to someone else.
   * `settled` aborts once an answer is of no use.
   */
  ask?: (
    action: ChildAction,
    call: Call,
    settled: AbortSignal,
  ) => Promise<ActionAnswer | undefined>;
}

/** Reads a job from its first event to its end, and answers its actions and its children's. */
export async function followJob(
  jobs: Pick<Jobs, 'events' | 'get' | 'answer'>,
  id: string,
  { onItem, ask, signal: leaving }: Follower = {},
): Promise<EndItem> {
  const following = new AbortController();
  const { signal } = following;
  const leave = (): void => following.abort(leaving?.reason);
  leaving?.throwIfAborted();
  leaving?.addEventListener('abort', leave);
  const open = new Map<string, AbortController>();
  // The items go on while an answer is awaited, because one may say that it is no longer wanted.
  let answering = Promise.resolve();

  async function answer(action: ChildAction, call: Call, settled: AbortSignal): Promise<void> {
    if (!ask || !(await isAnswerable(jobs, action, settled))) return;
    const labelled = action.job === id ? call : await labelChildCall(jobs, action, call, settled);
    const given = await unlessAborted(ask(action, labelled, settled), settled);
    if (given) await jobs.answer(action.job, action.id, given, { signal: settled });
  }

  function enqueue(action: ChildAction, call: Call): void {
    const settled = new AbortController();
    open.set(action.id, settled);
    answering = answering
      .then(() => answer(action, call, settled.signal))
      .catch((error: unknown) => {
        if (!settled.signal.aborted && !hasCode(error, 'conflict')) following.abort(error);
      });
  }

  try {
    for await (const item of readItems(jobs.events(id, { signal }))) {
      if (item.type === 'settled') {
        open.get(item.actionId)?.abort();
        open.delete(item.actionId);
      }
      await unlessAborted(Promise.resolve(onItem?.(item)), signal);
      if (item.type === 'action') enqueue(item.action, item.call);
      if (item.type === 'end') return item;
    }
    throw new ErrandError('bad_response', `The events of ${id} stopped before the job ended.`);
  } finally {
    leaving?.removeEventListener('abort', leave);
    for (const settled of open.values()) settled.abort();
  }
}

/** An action may be of a type that only a newer errand knows, or be settled later in the log. */
async function isAnswerable(
  jobs: Pick<Jobs, 'get'>,
  action: ChildAction,
  signal: AbortSignal,
): Promise<boolean> {
  if (signal.aborted || !Action.shape.type.options.includes(action.type)) return false;
  const { status, actions } = await jobs.get(action.job, { signal });
  return !signal.aborted && !hasEnded(status) && actions.some(({ id }) => id === action.id);
}

/** Only the child's own events tell the kind and the subject of its call. */
async function labelChildCall(
  jobs: Pick<Jobs, 'events'>,
  action: ChildAction,
  call: Call,
  signal: AbortSignal,
): Promise<Call> {
  const { calls } = await readTranscript(jobs.events(action.job, { follow: false, signal }));
  const { kind, subject } = calls.find((open) => open.call.id === action.call_id)?.call ?? call;
  return { ...call, kind, subject };
}
