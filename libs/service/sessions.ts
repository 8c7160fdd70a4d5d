import { describeMemory, listMessages, readFolder } from '#memory';
import {
  type Abortable,
  pagedList,
  type ListOptions,
  type Paged,
  parseRequest,
  type Session,
  type SessionFilter,
  type SessionMessage,
  SessionRequest,
  type Sessions,
} from '#protocol';
import { finishClearings } from '#runtime';
import {
  createSession,
  deleteSession,
  eraseIfGone,
  findSession,
  isDistilling,
  type LeaseHolder,
  listSessions,
  markCleared,
  requestDistillation,
  sessionFolders,
  type StoredSession,
} from '#store';
import type { JobsOptions } from './accept.js';
import { openCopier } from './copies.js';
import type { Scope } from './scope.js';

export interface ServiceSessions extends Sessions {
  list(filter?: SessionFilter): Paged<Session>;
  messages(name: string, options?: ListOptions): Paged<SessionMessage>;
  /** With a `holder`, it erases nothing once that has lost the lease of its channel. */
  clear(name: string, options?: Abortable & { holder?: LeaseHolder }): Promise<Session>;
}

export function openSessions({ store, disk, config }: JobsOptions, scope: Scope): ServiceSessions {
  async function find(name: string, { signal }: Abortable = {}): Promise<StoredSession> {
    signal?.throwIfAborted();
    return findSession(store, scope.toRead(), name);
  }

  return {
    async create(request = {}, { signal } = {}) {
      signal?.throwIfAborted();
      const { name: key } = await scope.toCreate();
      const copyFolder = openCopier({ disk, config }, key);
      return createSession(store, key, parseRequest(SessionRequest, request), copyFolder);
    },
    get: async (name, options) => (await find(name, options)).session,
    list: ({ titled, ...options } = {}) =>
      pagedList((page) => listSessions(store, scope.toList(), { ...page, titled }), options),
    async delete(name, { signal } = {}) {
      signal?.throwIfAborted();
      const key = scope.toChange();
      const session = await deleteSession(store, key, name, scope.by.name);
      await disk.remeasure(key, sessionFolders(store.dataFolder, { ...session, key }).root);
      return session;
    },
    async clear(name, { signal, holder } = {}) {
      signal?.throwIfAborted();
      const key = scope.toChange();
      const { session, folders, clearings } = await markCleared(store, key, name, holder);
      await finishClearings(folders, clearings).finally(() =>
        eraseIfGone(store, session.id, folders),
      );
      await disk.remeasure(key, folders.root);
      return session;
    },
    messages: (name, options) =>
      pagedList(
        async (page) => listMessages(await readFolder((await find(name)).folders.memory), page),
        options,
      ),
    async memory(name, options) {
      const { session, folders } = await find(name, options);
      const isUpdating = await isDistilling(store, scope.toRead(), session.id);
      return describeMemory(await readFolder(folders.memory), isUpdating);
    },
    async distill(name, options) {
      await scope.toCreate();
      await requestDistillation(store, (await find(name, options)).session.id);
    },
  };
}
