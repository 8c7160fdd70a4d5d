// Reads one stretch of a job's log, as it stands or as it grows.
import { onAbort, stringifyJson } from '#base';
import { explainFailure, hasCode } from '#protocol';
import { type Door, explainAbort } from '../door/index.js';
import { waitForTurn } from '../door/watch.js';
import { type ApiError, ifMissing, noResponse, toApiError } from './errors.js';
import { LAST_FRAME } from './http.js';
import type { Position } from './ids.js';
import type { Change } from './output.js';
import { CANNOT_ASK } from './prompts.js';
import { type Stretch, StretchFold } from './stretch.js';
import type { Terms } from './terms.js';

/** A stretch, and the terms of its job. */
export interface Target extends Position {
  terms: Terms;
}

/** Folds the events that the job has so far, up to the first after which `stop` is true. */
async function foldUntil(
  door: Door,
  fold: StretchFold,
  stop: (stretch: Stretch) => boolean,
): Promise<void> {
  const { errand, signal } = door;
  try {
    for await (const event of errand.jobs.events(fold.stretch.job, { follow: false, signal })) {
      fold.add(event);
      fold.stretch.output.takeChanges();
      if (stop(fold.stretch)) return;
    }
  } catch (error) {
    ifMissing(noResponse())(explainAbort(door, error));
  }
}

/** The stretch as it stands. */
export async function readStretch(door: Door, { job, after, terms }: Target): Promise<Stretch> {
  const fold = new StretchFold(job, terms);
  await foldUntil(door, fold, (stretch) => stretch.after >= after && stretch.last !== undefined);
  if (fold.stretch.after < after) fold.advance();
  if (fold.stretch.after !== after) throw noResponse();
  return fold.stretch;
}

/** Every stretch so far. Each one's questions know what has become of them since. */
export async function readJob(
  door: Door,
  { job, terms }: Omit<Target, 'after'>,
): Promise<{ stretches: Map<number, Stretch>; messages: string[] }> {
  const fold = new StretchFold(job, terms);
  const stretches = new Map<number, Stretch>();
  await foldUntil(door, fold, (stretch) => !stretches.set(stretch.after, stretch));
  return { stretches, messages: fold.messages };
}

export interface Following {
  stretch: Stretch;
  /** What each event changes, up to the end of the stretch. */
  changes: AsyncIterable<Change[]>;
}

/** With `cancels`, a client that hangs up before the end of the stretch cancels the job. */
export async function followStretch(
  door: Door,
  { job, after, terms }: Target,
  { cancels }: { cancels: boolean },
): Promise<Following> {
  const { errand, signal } = door;
  // Nobody is left to tell if the cancel fails, and the job's own limits still end it.
  const cancel = (): void => void errand.jobs.cancel(job).catch(() => undefined);
  const spareJob = onAbort(cancels ? door.hangUp : undefined, cancel);
  const fold = new StretchFold(job, terms);
  if (after > 0) await foldUntil(door, fold, ({ last }) => (last?.id ?? 0) >= after);
  fold.advance();
  const { stretch } = fold;
  if (stretch.after !== after) throw noResponse();
  const echoChars = stringifyJson(terms.echo).length;
  let kept = echoChars;
  door.keep(kept);

  async function* readChanges(): AsyncGenerator<Change[]> {
    try {
      // The stretch before may have ended at the very event that asked for one.
      await rejectApprovals(door, fold);
      for await (const event of errand.jobs.events(job, { after, signal })) {
        fold.add(event);
        // A client may leave as soon as it has read the end, while the job waits for its answer.
        if (stretch.last) spareJob();
        const held = echoChars + stretch.output.chars;
        if (held > kept) door.keep((kept = 2 * held));
        yield stretch.output.takeChanges();
        if (stretch.last) return;
        await rejectApprovals(door, fold);
      }
    } catch (error) {
      ifMissing(noResponse())(explainAbort(door, error));
    }
  }
  return { stretch, changes: readChanges() };
}

async function rejectApprovals({ errand }: Door, { unaskable }: StretchFold): Promise<void> {
  for (const { job, id } of unaskable.values()) {
    unaskable.delete(id);
    await errand.jobs
      .answer(job, id, { decision: 'reject', reason: CANNOT_ASK })
      .catch((error: unknown) => {
        // It is settled already, or its agent has approvers, whom the job then waits for.
        if (!hasCode(error, 'conflict', 'forbidden')) throw error;
      });
  }
}

export async function waitForEnd(door: Door, { stretch, changes }: Following): Promise<Stretch> {
  for await (const _ of changes);
  if (stretch.end) await waitForTurn(door, stretch.end.job);
  return stretch;
}

/** Streams frames. A refusal on the way is the last of them, since the status has been sent. */
export function streamFrames(
  door: Door,
  frames: AsyncIterable<string>,
  frameError: (error: ApiError) => string,
): Promise<void> {
  async function* toTheEnd(): AsyncGenerator<string> {
    try {
      yield* frames;
      yield LAST_FRAME;
    } catch (error) {
      if (door.signal.aborted) throw error;
      yield frameError(
        toApiError(
          error,
          explainFailure(error, (fault) => door.report(fault)),
        ),
      );
    }
  }
  return door.stream(toTheEnd());
}
