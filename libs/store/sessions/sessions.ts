import { z } from 'zod';
import { newId } from '#base';
import { removeTree } from '#base/disk';
import {
  COPY_SECONDS,
  EVERY_KEY,
  type List,
  refusals,
  roundUsd,
  type Session,
  SessionName,
  type SessionRequest,
  toPage,
  totalTokens,
  type Usage,
} from '#protocol';
import { type LeaseHolder, LeaseLostError } from '../channels.js';
import { type SessionFolders, sessionFolders } from '../folders.js';
import { keys } from '../keys.js';
import { lowOnRedisMemory } from '../memory.js';
import { listOwners } from '../owners.js';
import { type Hash, waitAtMost } from '../redis.js';
import type { ScriptArgs } from '../scripts.js';
import type { Store } from '../store.js';

/** How long a deletion waits for the erasing that it set off. */
const ERASE_WAIT_MS = 2000;
/** A copy gives up at its own deadline. Its folder is erased this much later, if it is still there. */
const COPY_GRACE_SECONDS = 60;
const MAX_RECALLED_SESSIONS = 1000;

const time = z.string().transform((ms) => new Date(Number(ms)).toISOString());

const SessionRecord = z.object({
  id: z.string(),
  name: z.string(),
  title: z.string().nullable().default(null),
  ttl: z.coerce.number().nullable().default(null),
  distill: z.stringbool().default(false),
  active_job: z.string().nullable().default(null),
  created: time,
  used: time,
  cleared: time.nullable().default(null),
});

const amount = z.coerce.number().default(0);

const SpentRecord = z.object({
  spent_in: amount,
  spent_cached: amount,
  spent_out: amount,
  spent_usd: amount,
  unpriced: z.stringbool().default(false),
});

export interface StoredSession {
  session: Session;
  folders: SessionFolders;
  clearings: string[];
}

type SessionDraft = ScriptArgs<'submit'>['session'];

/** A session that the caller names is kept; one that the server names expires. */
export function sessionDraft(store: Store, request: SessionRequest): SessionDraft {
  const id = newId('ses');
  const named = request.name !== undefined;
  const { ttl_seconds: ttl = named ? null : store.retentionSeconds, distill = named } = request;
  const within_ms = (COPY_SECONDS + COPY_GRACE_SECONDS) * 1000;
  const from = request.from_session ? { name: request.from_session, within_ms } : undefined;
  return {
    id,
    name: request.name ?? id,
    ttl: ttl ?? undefined,
    distill,
    title: request.title,
    from,
  };
}

export function parseSession(store: Store, key: string, hash: Hash): StoredSession {
  const { id, name, ttl, created, used, cleared, ...rest } = SessionRecord.parse(hash);
  const times = { created_at: created, used_at: used, cleared_at: cleared };
  const session = { id, name, ttl_seconds: ttl, ...rest, usage: parseUsage(hash), ...times };
  const folders = sessionFolders(store.dataFolder, { key, name, id });
  return { session, folders, clearings: listClearings(hash) };
}

/** The names of the latest times that a session was cleared, oldest first. */
export function listClearings({ clearings }: Hash): string[] {
  return clearings?.split(' ') ?? [];
}

function parseUsage(hash: Hash): Usage | null {
  if (hash.spent_in === undefined) return null;
  const spent = SpentRecord.parse(hash);
  const usage = {
    input_tokens: spent.spent_in,
    cached_input_tokens: spent.spent_cached,
    output_tokens: spent.spent_out,
    usd: null,
  };
  return spent.unpriced || totalTokens(usage) === 0
    ? usage
    : { ...usage, usd: roundUsd(spent.spent_usd) };
}

async function callOnSession(
  store: Store,
  script: 'open-session' | 'clear-session' | 'delete-session',
  args: ScriptArgs<'open-session' | 'clear-session' | 'delete-session'>,
): Promise<StoredSession> {
  const reply = SessionName.safeParse(args.name).success && (await store.call(script, args));
  if (reply && reply.verdict === 'no_memory') throw lowOnRedisMemory();
  if (reply && reply.verdict === 'busy') throw refusals.sessionBusy(args.name);
  if (reply && reply.verdict === 'fenced') throw new LeaseLostError();
  if (!reply || reply.verdict !== 'found') throw refusals.noSession();
  if (script === 'delete-session') await waitAtMost(ERASE_WAIT_MS, reply.acted);
  return parseSession(store, args.key, reply.session);
}

export function findSession(store: Store, key: string, name: string): Promise<StoredSession> {
  return callOnSession(store, 'open-session', { key, name });
}

/** Makes the session if need be, and restarts its time to live. */
export function useSession(store: Store, key: string, name: string): Promise<StoredSession> {
  const draft = sessionDraft(store, { name });
  return callOnSession(store, 'open-session', { key, name, touch: true, draft });
}

/** Refuses a session that has a job. The caller then erases its memory. */
export function markCleared(
  store: Store,
  key: string,
  name: string,
  holder?: LeaseHolder,
): Promise<StoredSession> {
  return callOnSession(store, 'clear-session', { key, name, holder });
}

export async function deleteSession(
  store: Store,
  key: string,
  name: string,
  by: string,
): Promise<Session> {
  return (await callOnSession(store, 'delete-session', { key, name, by })).session;
}

async function readSessions(
  store: Store,
  { key, ...page }: { key: string; count: number; after?: string; titled?: boolean },
): Promise<StoredSession[]> {
  const { sessions } = await store.call('list-sessions', {
    ...page,
    keys: await listOwners(store, key),
  });
  return sessions.map((hash) => {
    const { session, ...rest } = parseSession(store, hash.key ?? key, hash);
    return { session: key === EVERY_KEY ? { ...session, key: hash.key } : session, ...rest };
  });
}

export async function listSessions(
  store: Store,
  key: string,
  { limit, after, titled }: { limit: number; after?: string; titled?: boolean },
): Promise<List<Session>> {
  const found = await readSessions(store, { key, count: limit + 1, after, titled });
  const sessions = found.map(({ session }) => session);
  return toPage(sessions, limit, ({ id }) => id);
}

/** The memory folders of a key's newest sessions but one. */
export async function otherSessions(
  store: Store,
  key: string,
  own: string,
): Promise<{ name: string; memory: string }[]> {
  return (await readSessions(store, { key, count: MAX_RECALLED_SESSIONS }))
    .filter(({ session }) => session.id !== own)
    .map(({ session, folders }) => ({ name: session.name, memory: folders.memory }));
}

/** Finds a session by its id. One that was deleted or has expired is retired until it is erased. */
export async function locateSession(
  { redis, dataFolder }: Store,
  id: string,
): Promise<{ key: string; folders: SessionFolders; isRetired: boolean } | undefined> {
  const [key, name, retired] = await redis.hmget(keys.session(id), 'key', 'name', 'retired');
  if (!key || !name) return undefined;
  return { key, folders: sessionFolders(dataFolder, { key, name, id }), isRetired: !!retired };
}

/** Whether a job's session has neither expired nor been deleted. */
export async function isSessionAlive(store: Store, job: string): Promise<boolean> {
  const id = await store.redis.hget(keys.job(job), 'session');
  return id !== null && (await locateSession(store, id))?.isRetired === false;
}

/** Marks the session first, so that `eraseIfGone` sees an erasure that is in progress. */
export async function eraseSession(store: Store, id: string): Promise<void> {
  const session = await locateSession(store, id);
  if (session) {
    await store.call('erase-session', { session: id, is_done: false });
    await removeTree(session.folders.root);
  }
  await store.call('erase-session', { session: id, is_done: true });
}

/** Removes the folder of an erased session, which a late write may have made again. True if it did. */
export async function eraseIfGone(
  store: Store,
  id: string,
  folders: SessionFolders,
): Promise<boolean> {
  const [key, erasing] = await store.redis.hmget(keys.session(id), 'key', 'erasing');
  if (key && !erasing) return false;
  await removeTree(folders.root);
  return true;
}
