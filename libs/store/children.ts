import type { Job, Usage } from '#protocol';
import type { Children } from '#runtime';
import type { Hold } from './hold.js';
import { newId } from './ids.js';
import { findJob } from './queries.js';
import { findSession } from './sessions.js';
import type { Store } from './store.js';
import { callSubmit } from './submit.js';

export function childrenOf(store: Store, { claim, record }: Hold): Children {
  const { key } = record;
  return {
    newId: () => newId('job'),
    async start(job, input, files) {
      const parent = { job: claim.job, owner: claim.owner };
      const { verdict } = await callSubmit(store, { job, key, input, files }, { parent });
      if (verdict === 'fenced') throw new Error('the job has been stopped.');
    },
    find: async (id) => (await findJob(store, key, id))?.job,
    workspaceOf: async ({ session }: Job) =>
      (await findSession(store, key, session)).folders.workspace,
  };
}

/** What the children of a job that ends early have used so far, by id. */
export async function usageOfChildren(
  store: Store,
  { record, log }: Hold,
): Promise<Map<string, Usage>> {
  const ids = log.state.openCalls.flatMap(({ ticket }) => ticket?.job ?? []);
  const found = await Promise.all(
    ids.map((id) => findJob(store, record.key, id).catch(() => undefined)),
  );
  return new Map(
    found.flatMap((child) => (child ? [[child.job.id, child.job.usage] as const] : [])),
  );
}
