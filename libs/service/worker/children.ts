import { fold, type RunState } from '#agent';
import { newId } from '#base';
import { addUsage, NO_USAGE, type Usage } from '#protocol';
import type { Children } from '#runtime';
import {
  type ClaimedJob,
  findJob,
  findSession,
  readLiveLog,
  type Store,
  submitChild,
} from '#store';
import type { JobTrace } from './trace.js';

export function openChildren(
  store: Store,
  { claim, record: { key }, log }: ClaimedJob,
  trace: JobTrace | undefined,
): Children {
  return {
    newId: () => newId('job'),
    start(job, input, files) {
      const { call } = log.state.openCalls.find(({ ticket }) => ticket?.job === job) ?? {};
      const traceparent = call && trace?.traceCall(call.id);
      return submitChild(store, claim, { job, key, input: { ...input, traceparent }, files });
    },
    find: async (id) => (await findJob(store, key, id))?.job,
    findWorkspace: async ({ session }) =>
      (await findSession(store, key, session)).folders.workspace,
  };
}

/** What each child that a job still waits for has used so far, with all the jobs below it, by id. */
export async function readChildrenUsage(
  store: Store,
  key: string,
  { openCalls }: RunState,
): Promise<Map<string, Usage>> {
  const ids = openCalls.flatMap(({ ticket }) => ticket?.job ?? []);
  // A child that cannot be read must not keep its parent from ending.
  const read = (id: string): Promise<Usage> => readTotalUsage(store, key, id).catch(() => NO_USAGE);
  return new Map(await Promise.all(ids.map(async (id) => [id, await read(id)] as const)));
}

/** A job's usage takes in a child's when that call ends, so one reading of its log counts each once. */
async function readTotalUsage(store: Store, key: string, id: string): Promise<Usage> {
  const entries = await readLiveLog(store, id);
  if (entries.length === 0) return (await findJob(store, key, id))?.job.usage ?? NO_USAGE;
  const state = fold(entries);
  return [...(await readChildrenUsage(store, key, state)).values()].reduce(addUsage, state.usage);
}
