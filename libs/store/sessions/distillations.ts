import { z } from 'zod';
import type { SessionFolders } from '../folders.js';
import { type Chores, consumeChores } from '../queue/chores.js';
import type { Store } from '../store.js';
import { eraseIfGone, locateSession } from './sessions.js';

const AT_ONCE = 4;

const Request = z.object({ session: z.string(), forced: z.boolean() });

export type Distil = (request: {
  key: string;
  folders: SessionFolders;
  forced: boolean;
  signal: AbortSignal;
}) => Promise<boolean>;

/** However many jobs end meanwhile, a session has one distillation running and one waiting. */
export async function queueDistillation(
  store: Store,
  session: string,
  forced: boolean,
): Promise<void> {
  const deduplication = { id: `${session}.${forced}`, keepLastIfActive: true };
  await store.queues.distill.add('distill', { session, forced }, { deduplication });
}

export async function requestDistillation(store: Store, session: string): Promise<void> {
  await store.call('distill', { session });
}

export function consumeDistillations(store: Store, lockMs: number, distil: Distil): Chores {
  return consumeChores(
    store,
    { queue: 'distill', concurrency: AT_ONCE, lockMs },
    async (data, signal) => {
      const { session: id, forced } = Request.parse(data);
      const session = await locateSession(store, id);
      if (!session || session.isRetired) return;
      const { key, folders } = session;
      try {
        if (await distil({ key, folders, forced, signal }))
          store.logger.info({ session: id }, 'session distilled');
      } catch (error) {
        if (signal.aborted) throw error;
        store.logger.warn(
          { session: id, err: error },
          'a distillation failed; the old summary stays',
        );
      } finally {
        await eraseIfGone(store, id, folders);
      }
    },
  );
}
