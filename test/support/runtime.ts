import { deepStrictEqual } from 'node:assert';
import { randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { applyEntry, fold, type Halt, type Log, LogEntry, stampEntry } from '#agent';
import { loadSettings, watchConfig } from '#config';
import { type JobEvent, JobInput } from '#protocol';
import {
  finishPush,
  finishRun,
  openServices,
  runJob,
  type RunOptions,
  type Services,
} from '#runtime';
import { onCleanup, scratchFolder } from './basics.js';
import type { Env } from './process.js';
import { startSandbox, type TestSandbox } from './workspace.js';

export interface Ran {
  id: string;
  halt: Halt;
  entries: LogEntry[];
  log: Log;
  /** The data of the events of one type. */
  data: (type: JobEvent['type']) => unknown[];
}

export interface Runtime {
  services: Services;
  warnings: string[];
  /** Writes a file beside errand.yaml. */
  write: (name: string, content: string | object) => void;
  foldersOf: (session: string) => RunOptions['folders'];
  /** Runs a job, or goes on from the entries of an earlier run, and commits it if it ends. */
  run: (
    request: object,
    more?: {
      session?: string;
      past?: LogEntry[];
      onEntry?: (entry: LogEntry, log: Log) => void;
    } & Partial<RunOptions>,
  ) => Promise<Ran>;
}

/**
 * The whole runtime on a real sandbox and real files, with each log in a list and no Redis.
 * Runtimes that share a sandbox still have sessions of their own.
 */
export async function openRuntime(
  env: Env,
  files: Record<string, string | object> = {},
  shared?: TestSandbox,
): Promise<Runtime> {
  const cwd = scratchFolder();
  const write: Runtime['write'] = (name, content) => {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), typeof content === 'string' ? content : JSON.stringify(content));
  };
  for (const [name, content] of Object.entries(files)) write(name, content);
  const warnings: string[] = [];
  const warn = (message: string): void => void warnings.push(message);
  const sources = { flags: {}, env, cwd };
  const config = watchConfig(sources, loadSettings(sources), warn);

  const { sandbox, workspaces } = shared ?? (await startSandbox());
  const ownSessions = join(workspaces, randomUUID());
  const logger = { warn, debug: (): void => undefined };
  const services = openServices({
    worker: 'test',
    config,
    sandbox,
    logger,
  });
  onCleanup(services.close);

  const sessions = new Set<string>();
  const foldersOf: Runtime['foldersOf'] = (session) => {
    const [workspace = '', memory = '', staging = ''] = ['workspace', 'memory', 'staging'].map(
      (part) => join(ownSessions, session, part),
    );
    mkdirSync(staging, { recursive: true });
    sessions.add(session);
    const root = join(ownSessions, session);
    return { root, workspace, memory, staging, repo: join(root, 'repo') };
  };

  let jobs = 0;
  const run: Runtime['run'] = async (
    request,
    { session = `s${jobs}`, past = [], onEntry, ...more } = {},
  ) => {
    const { id = `job_${++jobs}` } = more;
    const entries = [...past];
    const log: Log = {
      state: fold(past),
      append(entry) {
        const written: unknown = JSON.parse(JSON.stringify(stampEntry(entry)));
        const stored = LogEntry.parse(written);
        // A worker would take a field that the schema drops for one that a newer errand wrote.
        deepStrictEqual(JSON.parse(JSON.stringify(stored)), written);
        entries.push(stored);
        applyEntry(log.state, stored);
        onEntry?.(stored, log);
      },
      sync: () => Promise.resolve(),
    };
    const input = JobInput.parse(request);
    const folders = foldersOf(session);
    const others = [...sessions].filter((name) => name !== session);
    const halt = await runJob(services, {
      id,
      key: 'test',
      input,
      loadFiles: () => Promise.resolve([]),
      siblings: () =>
        Promise.resolve(others.map((name) => ({ name, memory: foldersOf(name).memory }))),
      standing: {},
      log,
      folders,
      signal: new AbortController().signal,
      ...more,
    });
    if (halt.status !== 'waiting' && halt.status !== 'paused') {
      await finishPush(services, { key: 'test', input, folders, log });
      await finishRun({ id, input, log, folders, sandbox, disk: more.disk });
    }
    const data: Ran['data'] = (type) =>
      entries.filter((entry) => entry.type === type).map((entry) => entry.data);
    return { id, halt, entries, log, data };
  };
  return { services, warnings, write, foldersOf, run };
}
