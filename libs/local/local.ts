import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { errorCode, errorMessage, withTimeout } from '#base';
import { ConfigError } from '#config';
import { setMemoryAside } from '#memory';
import {
  addUsage,
  type Errand,
  EVERY_KEY,
  type Keys,
  pagedList,
  pageByName,
  type Schedules,
  type Sessions,
  type TranscribeFile,
  type WithPages,
  type Usage,
} from '#protocol';
import {
  describeAgent,
  describeConfig,
  distill,
  listAgents,
  listModels,
  type Services,
} from '#runtime';
import { borrowWorkspace, type ServedFiles, serveFiles, type Workspace } from '#workspace';
import { withLock } from './instance.js';
import { LOCAL, type LocalJob, type LocalSession } from './job.js';
import { type LocalJobs, serveJobs } from './jobs.js';
import { openJournal, withStaging } from './journal.js';
import { serveSessions, SessionTable, unsupported } from './sessions.js';
import { serveTranscriber } from './transcribe.js';

const SUMMARY_MS = 60_000;

export interface LocalOptions {
  services: Services;
  /** The user's directory, with no link in its path. */
  workspace: string;
  /** The memory folder of the session `local`. By default it is in `scratch`, and ends with that. */
  memory?: string;
  /** An existing folder outside the workspace, which nothing else uses. */
  scratch: string;
  /** A cancelled job leaves no trace in its conversation. */
  forgetsCancelled?: boolean;
}

/** A job that names no session joins the folder's own conversation, the session `local`. */
export interface Local extends WithPages<Errand> {
  readonly jobs: LocalJobs;
  readonly sessions: WithPages<Sessions>;
  readonly files: ServedFiles;
  readonly keys: WithPages<Keys>;
  readonly schedules: WithPages<Schedules>;
  readonly transcribe: TranscribeFile;
  /** Updates the summary of the session `local`, and gives what went wrong if anything did. */
  updateSummary(signal: AbortSignal): Promise<string | undefined>;
  /** Empties the memory folder of `local` into a new one, and gives that if it held anything. */
  setAside(): Promise<string | undefined>;
  /** The model that a conversation would begin with, if this were its first request. */
  findModel(prompt: string, signal: AbortSignal): Promise<string>;
  /** Cancels all work, and waits until it has ended. The services stay open. */
  close(): Promise<void>;
}

/** An `Errand` whose jobs this process runs, in the user's own directory. */
export async function openLocal(options: LocalOptions): Promise<Local> {
  const { services, workspace, memory, scratch, forgetsCancelled = false } = options;
  const { config, logger } = services;
  if (memory && (await readdir(memory).catch(errorCode)) === 'ENOTDIR') {
    throw new ConfigError(`The memory folder ${memory} is a file, or has a file in its path.`);
  }
  borrowWorkspace(workspace);
  const journal = memory ? await openJournal(memory, logger.warn) : undefined;
  const sessions = new SessionTable(workspace, scratch, journal);
  const jobs = new Map<string, LocalJob>();
  const files: Workspace = { root: workspace, staging: scratch, owner: undefined };
  const closing = new AbortController();
  const requested = new Set<LocalSession>();
  let distilling: LocalSession | undefined;
  let summarising: Promise<unknown> = Promise.resolve();

  /** One summary is made at a time, so that an older one never replaces a newer one. */
  function summarise<T>(work: () => Promise<T>): Promise<T> {
    const done = summarising.then(work);
    summarising = Promise.allSettled([done]);
    return done;
  }

  /** However often it is asked for, a session has one distillation running and one waiting. */
  async function distillOnRequest(session: LocalSession): Promise<void> {
    if (requested.has(session)) return;
    requested.add(session);
    const problem = await summarise(() => {
      requested.delete(session);
      distilling = session;
      return tryToDistill(services, session, true, closing.signal).finally(
        () => (distilling = undefined),
      );
    });
    if (problem && !closing.signal.aborted) logger.warn(problem);
  }

  const noSchedules = (): Promise<never> =>
    Promise.reject(unsupported('schedules', 'runs jobs only while it is open'));
  const local: Local = {
    jobs: serveJobs({ services, jobs, sessions, forgetsCancelled, closing: closing.signal }),
    sessions: serveSessions(sessions, jobs, {
      start: (session) => void distillOnRequest(session),
      isUpdating: (session) => requested.has(session) || distilling === session,
      between: summarise,
    }),
    files: serveFiles({
      find: async (name) => sessions.find(name) && files,
      change: async (name, write) => sessions.use(name) && write(files),
    }),
    transcribe: serveTranscriber(services, sessions, closing.signal),
    schedules: {
      create: noSchedules,
      get: noSchedules,
      list: () => pagedList(noSchedules),
      update: noSchedules,
      run: noSchedules,
      delete: noSchedules,
    },
    agents: (paging) => pagedList(async (page) => pageByName(listAgents(config, {}), page), paging),
    agent: async (name) => describeAgent(config, {}, name, 'local'),
    config: async () => describeConfig(config.settings(), 'local'),
    models: (paging) =>
      pagedList(async (page) => {
        const models = await listModels(config.settings(), services.models(), paging?.signal);
        return pageByName(models, page);
      }, paging),
    usage: () => pagedList(() => Promise.reject(unsupported('usage', 'keeps no account of it'))),
    keys: { create: refuseKeys, list: () => pagedList(refuseKeys), revoke: refuseKeys },
    me: async () => ({ name: LOCAL, admin: false, manage: false, limits: {}, remaining: {} }),
    status: () => Promise.reject(unsupported('status', 'has no workers and no Redis')),
    forKey(name) {
      if (name === LOCAL || name === EVERY_KEY) return local;
      throw unsupported('key', `has only the key ${LOCAL}`);
    },
    updateSummary(signal) {
      const stopped = AbortSignal.any([signal, closing.signal]);
      return summarise(() => tryToDistill(services, sessions.find(LOCAL), false, stopped));
    },
    setAside: async () =>
      journal && summarise(() => withLock(journal.folder, () => setMemoryAside(journal.memory))),
    async findModel(prompt, signal) {
      const explicitModel = config.agent('default')?.model;
      return (await services.router({ prompt, explicitModel, history: [] }, signal)).model;
    },
    async close() {
      closing.abort();
      const all = [...jobs.values()];
      for (const job of all) job.stop();
      await Promise.all([...all.map((job) => job.ended()), summarising]);
    },
  };
  return local;
}

function refuseKeys(): Promise<never> {
  return Promise.reject(unsupported('keys', `has only the key ${LOCAL}`));
}

/** Gives what went wrong, if anything did. */
async function tryToDistill(
  services: Services,
  session: LocalSession,
  forced: boolean,
  stopped: AbortSignal,
): Promise<string | undefined> {
  const { memory } = session.folders;
  if (stopped.aborted || !existsSync(memory)) return undefined;
  const onUsage = (_model: string, usage: Usage): void => {
    session.usage = addUsage(session.usage, usage);
  };
  const work = (signal: AbortSignal): Promise<unknown> =>
    withStaging(memory, (staging) =>
      distill(services, { folders: { memory, staging }, forced, onUsage, signal }),
    ).catch((error: unknown) => {
      // An aborted request fails with an error of its own, which does not say why.
      throw signal.aborted ? signal.reason : error;
    });
  return withTimeout(stopped, SUMMARY_MS, work, new Error('timed out')).then(
    () => undefined,
    (error: unknown) =>
      `Session summary not updated (${errorMessage(error)}); the previous one is kept.`,
  );
}
