import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { removeTree } from '#base/disk';
import {
  type List,
  pageOf,
  Refusal,
  type Session,
  SessionName,
  type SessionRequest,
  StandingAnswers,
} from '#protocol';
import { newId } from './ids.js';
import { type SessionFolders, sessionFolders } from './layout.js';
import { Hash } from './scripts.js';
import type { Store } from './store.js';

const STANDING = 'standing:';
/** How long a deletion waits for the erasing that it set off. */
const ERASE_WAIT_MS = 2000;
const MAX_RECALLED_SESSIONS = 1000;

const time = z.string().transform((ms) => new Date(Number(ms)).toISOString());

const SessionRecord = z.object({
  id: z.string(),
  name: z.string(),
  ttl: z.coerce.number().optional(),
  distill: z.string().optional(),
  active_job: z.string().optional(),
  created: time,
  used: time,
});

export interface StoredSession {
  session: Session;
  folders: SessionFolders;
}

interface SessionDraft {
  id: string;
  name: string;
  ttl: number | undefined;
  distill: boolean;
}

/** A session that the caller names is kept; one that the server names expires. */
export function sessionDraft(store: Store, request: SessionRequest): SessionDraft {
  const id = newId('ses');
  const named = request.name !== undefined;
  const { ttl_seconds: ttl = named ? null : store.retentionSeconds, distill = named } = request;
  return { id, name: request.name ?? id, ttl: ttl ?? undefined, distill };
}

function parseSession(store: Store, key: string, view: unknown): StoredSession {
  const { id, name, ttl, distill, active_job, created, used } = SessionRecord.parse(
    Hash.parse(view),
  );
  return {
    session: {
      id,
      name,
      ttl_seconds: ttl ?? null,
      distill: distill !== undefined,
      active_job: active_job ?? null,
      created_at: created,
      used_at: used,
    },
    folders: sessionFolders(store.dataFolder, { key, name, id }),
  };
}

export function standingAnswersOf(sessionHash: unknown): StandingAnswers {
  const fields = Object.entries(Hash.parse(sessionHash)).filter(([name]) =>
    name.startsWith(STANDING),
  );
  return StandingAnswers.parse(
    Object.fromEntries(fields.map(([name, answer]) => [name.slice(STANDING.length), answer])),
  );
}

async function callOnSession(
  store: Store,
  script: 'open-session' | 'delete-session',
  args: { key: string; name: string; touch?: boolean; draft?: SessionDraft },
): Promise<StoredSession> {
  const reply = SessionName.safeParse(args.name).success
    ? await store.call(script, args)
    : undefined;
  if (reply?.verdict !== 'found') throw new Refusal('not_found', 'There is no such session.');
  if (reply.due.length > 0)
    await Promise.race([reply.acted, sleep(ERASE_WAIT_MS, undefined, { ref: false })]);
  return parseSession(store, args.key, reply.values[0]);
}

export function findSession(store: Store, key: string, name: string): Promise<StoredSession> {
  return callOnSession(store, 'open-session', { key, name });
}

/** Makes the session if need be, and restarts its time to live. */
export function useSession(store: Store, key: string, name: string): Promise<StoredSession> {
  return callOnSession(store, 'open-session', {
    key,
    name,
    touch: true,
    draft: sessionDraft(store, { name }),
  });
}

export async function createSession(
  store: Store,
  key: string,
  request: SessionRequest,
): Promise<Session> {
  const draft = sessionDraft(store, request);
  const { session } = await callOnSession(store, 'open-session', { key, name: draft.name, draft });
  if (session.id !== draft.id)
    throw new Refusal('conflict', `The session ${draft.name} exists already.`, 'name');
  return session;
}

export async function deleteSession(store: Store, key: string, name: string): Promise<Session> {
  return (await callOnSession(store, 'delete-session', { key, name })).session;
}

export async function listSessions(
  store: Store,
  key: string,
  { limit, after }: { limit: number; after?: string },
): Promise<List<Session>> {
  const { values } = await store.call('list-sessions', { key, count: limit + 1, after });
  const views = z.array(z.unknown()).parse(values[0]);
  const sessions = views.map((view) => parseSession(store, key, view).session);
  return pageOf(sessions, limit, ({ id }) => id);
}

/** The memory folders of a key's newest sessions but one. */
export async function otherSessions(
  store: Store,
  key: string,
  own: string,
): Promise<{ name: string; memory: string }[]> {
  const { data } = await listSessions(store, key, { limit: MAX_RECALLED_SESSIONS });
  return data
    .filter(({ id }) => id !== own)
    .map(({ id, name }) => ({
      name,
      memory: sessionFolders(store.dataFolder, { key, name, id }).memory,
    }));
}

/** Marks a retired session before its folder goes, so that `eraseIfGone` has no blind moment. */
export async function eraseSession(store: Store, id: string): Promise<void> {
  const record = `errand:session:${id}`;
  const [key, name] = await store.redis.hmget(record, 'key', 'name');
  if (key && name) {
    await store.redis.hset(record, 'erasing', 1);
    await removeTree(sessionFolders(store.dataFolder, { key, name, id }).root);
  }
  await store.redis.multi().del(record).zrem('errand:due', `erase:${id}`).exec();
}

/** For a writer that may have made a session's folder again after it was erased. */
export async function eraseIfGone(
  store: Store,
  id: string,
  folders: SessionFolders,
): Promise<boolean> {
  const [key, erasing] = await store.redis.hmget(`errand:session:${id}`, 'key', 'erasing');
  if (key && !erasing) return false;
  await removeTree(folders.root);
  return true;
}
