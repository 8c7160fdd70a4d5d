import { join } from 'node:path';
import { newId } from '#base';
import { removeTree } from '#base/disk';
import { describeMemory, listMessages, readFolder } from '#memory';
import {
  type Abortable,
  listed,
  pageOf,
  parseRequest,
  Refusal,
  type Session,
  SessionRequest,
  type Sessions,
  type StandingAnswers,
} from '#protocol';
import { LOCAL, type LocalJob } from './job.js';
import type { Journal } from './journal.js';

const MAX_SESSIONS = 1000;

/** Every session works in the user's directory, and has a memory of its own. */
export interface LocalSession {
  id: string;
  name: string;
  createdAt: string;
  usedAt: string;
  standing: StandingAnswers;
  folders: { workspace: string; memory: string; staging: string };
  /** Only a memory that outlasts the process has one. */
  journal?: Journal;
}

export interface SessionTable {
  /** Oldest first, by name. */
  byName: Map<string, LocalSession>;
  find(name: string, options?: Abortable): LocalSession;
  /** Makes the session if there is none of that name. With no name, it is named by its id. */
  use(name?: string): LocalSession;
}

/** `kept` is the user's memory folder, for the session `local`. Any other memory is in `scratch`. */
export function makeSessionTable(
  workspace: string,
  scratch: string,
  kept?: { memory: string; journal: Journal },
): SessionTable {
  const byName = new Map<string, LocalSession>();

  function add(given: string | undefined, now: string): LocalSession {
    if (byName.size >= MAX_SESSIONS) {
      throw new Refusal('quota_exceeded', `There are ${MAX_SESSIONS} sessions. Delete one.`);
    }
    const id = newId('ses');
    const name = given ?? id;
    const { memory = join(scratch, id), journal } = (name === LOCAL && kept) || {};
    const folders = { workspace, memory, staging: scratch };
    return { id, name, createdAt: now, usedAt: now, standing: {}, folders, journal };
  }

  function use(name?: string): LocalSession {
    const now = new Date().toISOString();
    const session = byName.get(name ?? '') ?? add(name, now);
    byName.set(session.name, Object.assign(session, { usedAt: now }));
    return session;
  }

  use(LOCAL);
  return {
    byName,
    use,
    find(name, { signal } = {}) {
      signal?.throwIfAborted();
      const session = byName.get(name);
      if (!session) throw new Refusal('not_found', 'There is no such session.');
      return session;
    },
  };
}

export function serveSessions(
  table: SessionTable,
  jobs: Map<string, LocalJob>,
  startDistilling: (session: LocalSession) => void,
): Sessions {
  const listLiveJobs = (session: LocalSession): LocalJob[] =>
    [...jobs.values()].filter((job) => job.session === session && !job.hasEnded);

  const describe = (session: LocalSession): Session => ({
    id: session.id,
    name: session.name,
    ttl_seconds: null,
    distill: false,
    active_job: listLiveJobs(session)[0]?.id ?? null,
    created_at: session.createdAt,
    used_at: session.usedAt,
  });

  return {
    async create(request = {}, { signal } = {}) {
      signal?.throwIfAborted();
      const { name, ttl_seconds, distill } = parseRequest(SessionRequest, request);
      if (ttl_seconds) throw unsupported('ttl_seconds', 'lets no session expire');
      if (distill) throw unsupported('distill', 'makes a summary only when it is asked to');
      if (table.byName.has(name ?? '')) {
        throw new Refusal('conflict', `The session ${name} exists already.`, 'name');
      }
      return describe(table.use(name));
    },
    get: async (name, options) => describe(table.find(name, options)),
    list: (options) =>
      listed(async ({ limit, after }) => {
        const before = table.byName.get(after ?? '')?.id ?? after;
        const found = [...table.byName.values()].filter(({ id }) => !before || id < before);
        return pageOf(found.toReversed().map(describe), limit, ({ id }) => id);
      }, options),

    async delete(name, options) {
      const session = table.find(name, options);
      if (name === LOCAL) throw unsupported('name', 'cannot delete its own session, local');
      const described = describe(session);
      const live = listLiveJobs(session);
      table.byName.delete(name);
      for (const job of live) job.stop();
      await Promise.all(live.map((job) => job.ended()));
      await removeTree(session.folders.memory);
      return described;
    },

    messages: (name, options) =>
      listed(
        async (page) => listMessages(await readFolder(table.find(name).folders.memory), page),
        options,
      ),
    memory: async (name, options) =>
      describeMemory(await readFolder(table.find(name, options).folders.memory)),
    distill: async (name, options) => startDistilling(table.find(name, options)),
  };
}

/** The refusal of a feature that only the service has. */
export function unsupported(feature: string, why: string): Refusal {
  return new Refusal('unsupported', `${feature}: a local folder ${why}.`, feature);
}
