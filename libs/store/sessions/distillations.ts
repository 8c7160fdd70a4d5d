import { z } from 'zod';
import type { SessionFolders } from '../folders.js';
import { consumeChores, type StopChores } from '../queue/chores.js';
import type { Store } from '../store.js';
import { eraseIfGone, locateSession } from './sessions.js';

const AT_ONCE = 4;

const Request = z.object({ session: z.string(), forced: z.boolean() });

type Distill = (request: {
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

export function consumeDistillations(store: Store, lockMs: number, distill: Distill): StopChores {
  const { logger } = store;
  const options = { queue: 'distill', concurrency: AT_ONCE, lockMs } as const;
  return consumeChores(store, options, async (data, signal) => {
    const { session, forced } = Request.parse(data);
    const found = await locateSession(store, session);
    if (!found || found.isRetired) return;
    try {
      const isDone = await distill({ ...found, forced, signal });
      if (isDone) logger.info({ session }, 'session distilled');
    } catch (error) {
      if (signal.aborted) throw error;
      logger.warn({ session, err: error }, 'a distillation failed; the old summary stays');
    } finally {
      await eraseIfGone(store, session, found.folders);
    }
  });
}
