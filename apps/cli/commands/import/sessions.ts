// A session is a record in Redis as well as a folder, so this opens the store that the service will.
import { readFileSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { statIfThere } from '#base/disk';
import { createLogger, createMetrics } from '#base/telemetry';
import type { Settings } from '#config';
import { toSessionRequest } from '#facades/agent-cpp';
import { readFolder, seedMemory } from '#memory';
import { hasCode, type SessionRequest } from '#protocol';
import { jobOwner } from '#sandbox';
import { createSession, findSession, type Store, type StoredSession } from '#store';
import { prepareWorkspace, writeFile } from '#workspace';
import { installPrograms, programsFor } from '../../install/packages.js';
import { startLocalRedis } from '../../install/redis.js';
import { openConfiguredStore } from '../../service.js';
import { prepareDataFolder } from '../../settings.js';
import { listBots } from './channels.js';
import { type Conversation, readConversation } from './conversation.js';
import { type Installation, listNames } from './installation.js';
import type { Report } from './report.js';

const REDIS_MS = 10_000;
const TODO_FILE = 'sys/todos.json';

export async function importSessions(
  from: Installation,
  { settings, key }: { settings: Settings; key: string },
  report: Report,
): Promise<void> {
  const names = [...listNames(from, 'sessions'), ...listNames(from, 'memorys')];
  const ids = [
    ...new Set(names.flatMap((name) => /^(.+)\.json$/s.exec(name)?.[1] ?? [])),
  ].toSorted();
  for (const name of names.filter((one) => !/^\.|\.json$/.test(one)))
    report.leaveOut(name, 'the name of a session or a memory must end in .json');
  const bots = new Set(listBots(from).map(({ name }) => name));
  const counts = { imported: 0, kept: 0 };
  const empty: string[] = [];
  let store: Store | undefined;
  let newest: { id: string; stored: StoredSession } | undefined;

  for (const id of ids) {
    const faults = report.leftOut.length;
    const conversation = readConversation(from, id, report);
    if (conversation.messages.length === 0 && !conversation.summary) {
      if (report.leftOut.length === faults) empty.push(id);
      continue;
    }
    store ??= await openServiceStore(settings);
    const stored = await openSession(store, key, toSessionRequest(id));
    const isNew = await fillSession(stored, conversation, settings);
    counts[isNew ? 'imported' : 'kept']++;
    if (isNew && bots.has(id)) {
      report.leaveOut(
        `The past of ${id}, from its chats`,
        `each chat begins a session of its own. The past is in the session ${stored.session.name}, and errand's docs/agent-cpp.md says how a chat can go on from it`,
      );
    }
    if (!newest || /^\d+$/.test(id)) newest = { id, stored };
  }

  for (const list of ['imported', 'kept'] as const) {
    const count = counts[list];
    if (count > 0) report[list].push(`${count} session${count > 1 ? 's' : ''} of the key ${key}`);
  }
  if (empty.length > 0) report.leaveOut('Sessions with nothing in them', empty.join(', '));
  const todos = listNames(from, 'sys').includes('todos.json')
    ? report.attempt(TODO_FILE, () => readFileSync(join(from.workspace, TODO_FILE)))
    : undefined;
  if (!todos?.includes('{')) return;
  if (!newest) return report.leaveOut(TODO_FILE, 'to-dos belong to a session, and there is none');
  const isNew = await addFile(newest.stored, TODO_FILE, todos, settings);
  report[isNew ? 'imported' : 'kept'].push(`The to-dos, in the session ${newest.id}`);
}

async function openServiceStore(settings: Settings): Promise<Store> {
  prepareDataFolder(settings.data);
  await installPrograms(programsFor(settings).filter((name) => name === 'redis'));
  const logger = await createLogger('error');
  const store = openConfiguredStore(settings, {
    redisUrl: settings.redis_url ?? (await startLocalRedis(settings.data, logger)),
    patient: false,
    sweeps: false,
    logger,
    metrics: createMetrics(logger),
  });
  await store.connected(REDIS_MS);
  await store.checkReady();
  return store;
}

async function openSession(
  store: Store,
  key: string,
  request: SessionRequest & { name: string },
): Promise<StoredSession> {
  await createSession(store, key, request).catch((error: unknown) => {
    if (!hasCode(error, 'conflict')) throw error;
  });
  return findSession(store, key, request.name);
}

/** Fills a session that has no conversation yet, so an import that was cut short can be run again. */
async function fillSession(
  stored: StoredSession,
  { messages, summary, files }: Conversation,
  settings: Settings,
): Promise<boolean> {
  const { session, folders } = stored;
  const folder = await readFolder(folders.memory);
  const isUsed = folder.total > 0 || session.active_job !== null || session.cleared_at !== null;
  if (isUsed || (folder.summary && messages.length === 0)) return false;
  for (const [path, content] of files) await addFile(stored, path, content, settings);
  await seedMemory(folder, { messages, summary }, await prepareStaging(stored));
  return true;
}

/** Gives false if the workspace has such a file already. */
async function addFile(
  stored: StoredSession,
  path: string,
  content: Uint8Array,
  { sandbox }: Settings,
): Promise<boolean> {
  const root = stored.folders.workspace;
  if (statIfThere(join(root, path))) return false;
  const workspace = { root, staging: await prepareStaging(stored), owner: jobOwner(sandbox) };
  await prepareWorkspace(workspace);
  await writeFile(workspace, path, content);
  return true;
}

async function prepareStaging({ folders }: StoredSession): Promise<string> {
  const staging = join(folders.staging, 'uploads');
  await mkdir(staging, { recursive: true });
  return staging;
}
