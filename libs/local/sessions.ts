import { join } from 'node:path';
import { newId } from '#base';
import { removeTree } from '#base/disk';
import { describeMemory, eraseMemory, listMessages, readFolder } from '#memory';
import {
  type Abortable,
  NO_USAGE,
  pagedList,
  parseRequest,
  Refusal,
  refusals,
  type Session,
  SessionRequest,
  type Sessions,
  toPage,
  type WithPages,
} from '#protocol';
import { withLock } from './instance.js';
import { LOCAL, type LocalJob, type LocalSession } from './job.js';
import type { Journal } from './journal.js';

const MAX_SESSIONS = 1000;

/** The sessions of a folder by name, oldest first. */
export class SessionTable extends Map<string, LocalSession> {
  /** The session `local` has the journal's memory folder. Other memories are in `scratch`. */
  constructor(
    private readonly workspace: string,
    private readonly scratch: string,
    journal: Journal | undefined,
  ) {
    super();
    const own = this.use(LOCAL);
    own.folders.memory = journal?.memory ?? own.folders.memory;
    own.journal = journal;
  }

  find(name: string, { signal }: Abortable = {}): LocalSession {
    signal?.throwIfAborted();
    const session = this.get(name);
    if (!session) throw refusals.noSession();
    return session;
  }

  /** Makes the session if there is none of that name. With no name, it is named by its id. */
  use(given?: string): LocalSession {
    const id = newId('ses');
    const name = given ?? id;
    const now = new Date().toISOString();
    const known = this.get(name);
    if (known) return Object.assign(known, { usedAt: now });
    if (this.size >= MAX_SESSIONS) {
      throw new Refusal('quota_exceeded', `There are ${MAX_SESSIONS} sessions. Delete one.`);
    }
    const { workspace, scratch } = this;
    const root = join(scratch, `${id}.homes`);
    const folders = { root, workspace, memory: join(scratch, id), staging: scratch };
    const session = {
      id,
      name,
      createdAt: now,
      usedAt: now,
      standing: {},
      usage: NO_USAGE,
      folders,
    };
    this.set(name, session);
    return session;
  }
}

interface Summaries {
  start(session: LocalSession): void;
  /** Whether one that was started waits or runs. */
  isUpdating(session: LocalSession): boolean;
  /** Runs `work` while no summary is being made. */
  between(work: () => Promise<void>): Promise<void>;
}

export function serveSessions(
  table: SessionTable,
  jobs: Map<string, LocalJob>,
  summaries: Summaries,
): WithPages<Sessions> {
  const listLiveJobs = (session: LocalSession): LocalJob[] =>
    [...jobs.values()].filter((job) => job.session === session && !job.hasEnded);

  const describe = (session: LocalSession): Session => ({
    id: session.id,
    name: session.name,
    title: session.title ?? null,
    ttl_seconds: null,
    distill: false,
    active_job: listLiveJobs(session)[0]?.id ?? null,
    usage: session.usage,
    created_at: session.createdAt,
    used_at: session.usedAt,
    cleared_at: session.clearedAt ?? null,
  });

  return {
    async create(request = {}, { signal } = {}) {
      signal?.throwIfAborted();
      const { name, title, ttl_seconds, distill, from_session } = parseRequest(
        SessionRequest,
        request,
      );
      if (from_session) throw unsupported('from_session', 'has one directory for all sessions');
      if (ttl_seconds) throw unsupported('ttl_seconds', 'lets no session expire');
      if (distill) throw unsupported('distill', 'makes a summary only when it is asked to');
      if (table.has(name ?? '')) throw refusals.sessionExists(name);
      return describe(Object.assign(table.use(name), { title }));
    },
    get: async (name, options) => describe(table.find(name, options)),
    list: ({ titled, ...options } = {}) =>
      pagedList(async ({ limit, after }) => {
        const before = table.get(after ?? '')?.id ?? after;
        const found = [...table.values()].filter(
          ({ id, title }) => (!before || id < before) && (!titled || title),
        );
        return toPage(found.toReversed().map(describe), limit, ({ id }) => id);
      }, options),

    async delete(name, options) {
      const session = table.find(name, options);
      if (name === LOCAL) throw unsupported('name', 'cannot delete its own session, local');
      const described = describe(session);
      const live = listLiveJobs(session);
      table.delete(name);
      for (const job of live) job.stop();
      await Promise.all(live.map((job) => job.ended()));
      await Promise.all([session.folders.memory, session.folders.root].map(removeTree));
      return described;
    },

    async clear(name, options) {
      const session = table.find(name, options);
      const { journal } = session;
      const erase = async (): Promise<void> => {
        if (listLiveJobs(session).length > 0) throw refusals.sessionBusy(name);
        session.clearedAt = new Date().toISOString();
        const erasing = eraseMemory(session.folders.memory, { isUsers: journal !== undefined });
        session.erased = Promise.allSettled([erasing]);
        await erasing;
      };
      await summaries.between(journal ? () => withLock(journal.folder, erase) : erase);
      return describe(session);
    },

    messages: (name, options) =>
      pagedList(
        async (page) => listMessages(await readFolder(table.find(name).folders.memory), page),
        options,
      ),
    async memory(name, options) {
      const session = table.find(name, options);
      const isUpdating = summaries.isUpdating(session);
      return describeMemory(await readFolder(session.folders.memory), isUpdating);
    },
    distill: async (name, options) => summaries.start(table.find(name, options)),
  };
}

/** The refusal of a feature that only the service has. */
export function unsupported(feature: string, why: string): Refusal {
  return new Refusal('unsupported', `${feature}: a local folder ${why}.`, feature);
}
