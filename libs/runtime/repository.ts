// Gets a job's repository ready, and gathers what its caller and its model have to know about it.
import { existsSync } from 'node:fs';
import type { Run } from '#agent';
import { decodeText } from '#base/disk';
import { type LiveConfig, outsideNetwork } from '#config';
import type { JobInput } from '#protocol';
import {
  type Checkout,
  cloneRepo,
  findStaleness,
  finishSync,
  listConflicts,
  PathError,
  readFile,
  readOrigin,
  type Workspace,
} from '#workspace';
import { type Environment, type JobFolders, runGit } from './environment.js';
import { REPOSITORY, setUpBy } from './prompts.js';

const GUIDE_FILES = ['AGENTS.md', 'CLAUDE.md'];
/** The guide is in every request and is never cut to fit, so it must leave a small window room. */
const GUIDE_CHARS = 8000;
/** Enough for those characters in any encoding, and for the longest secret that begins among them. */
const GUIDE_BYTES = 128 * 1024;

export interface Repository {
  checkout: Checkout;
  /** Tells the model where it is, and what a sync has done. */
  facts: string[];
  /** The facts tell of a sync, which later jobs need not hear of. */
  hasNews: boolean;
  /** The files of a clone that this run has just made, which spare it a snapshot. */
  clonedTree: string | undefined;
}

interface RepositoryOptions extends Pick<Run, 'log' | 'signal'> {
  key: string;
  input: JobInput;
  folders: JobFolders;
}

/** Clones or syncs. It gives undefined if neither the job nor its session has a repository. */
export async function openRepository(
  config: LiveConfig,
  { disk, repoContext }: Environment,
  { key, input, folders, log, signal }: RepositoryOptions,
): Promise<Repository | undefined> {
  if (!input.repo && !(folders.repo && existsSync(folders.repo))) return undefined;
  const repo = repoContext();
  const isReused = (await readOrigin(repo))?.clone !== undefined;
  if (!input.repo && !isReused) return undefined;
  // These steps have side effects, so this run first makes sure that it still holds the job.
  await log.sync();
  signal.throwIfAborted();

  const network = { ...outsideNetwork(config.settings()), key };
  // A job that goes on after its set-up keeps the commit that it was set up on.
  const source = log.state.setup ? undefined : input.repo;
  // A clone can end between two looks of its watch, and cannot be taken back once it is in place.
  const requireRoom = async (): Promise<void> => {
    await disk.remeasure();
    await disk.reserve(0);
  };
  const stale = await runGit(disk, signal, async (watched) => {
    await finishSync(repo);
    if (source) await cloneRepo(repo, source, network, watched, requireRoom);
    const mayBeStale = source && isReused && !source.sync;
    return mayBeStale ? findStaleness(repo, source, network, watched) : undefined;
  });
  // A step that is stopped loses its new objects, so none goes on after a sync has recorded them.
  const { marked, unmarked } = await runGit(disk, signal, (watched) =>
    listConflicts(repo, watched),
  );
  const { clone, news, tree } = (await readOrigin(repo)) ?? {};
  if (!clone) return undefined;
  const conflicts = [
    ...(marked.length > 0 ? [REPOSITORY.marked(marked)] : []),
    ...(unmarked.length > 0 ? [REPOSITORY.unmarked(unmarked)] : []),
  ];
  if (stale) log.append({ type: 'warning', data: stale });
  for (const message of conflicts) {
    log.append({ type: 'warning', data: { code: 'sync_conflict', message } });
  }
  const checkout = { url: clone.url, ref: clone.ref, commit: clone.commit };
  const synced = news?.count ? [REPOSITORY.synced(news)] : [];
  const facts = [REPOSITORY.place(checkout), ...synced, ...conflicts];
  return { checkout, facts, hasNews: news !== undefined, clonedTree: isReused ? undefined : tree };
}

/** What the model is told of its workspace, once that is set up. It may be empty. */
export async function describeWorkspace(
  { shell, setups, mask }: Environment,
  repository: Repository | undefined,
): Promise<string> {
  // Texts are masked before they are cut, since half of a secret would not be recognised.
  const hide = (text: string): string => mask?.text(text) ?? text;
  const guide = repository && (await readGuide(shell.workspace));
  return [
    ...(repository?.facts ?? []).map(hide),
    ...setups.map(({ command }) => setUpBy(hide(command))),
    ...(guide ? [REPOSITORY.guide(guide.name, hide(guide.text), GUIDE_CHARS)] : []),
  ].join('\n');
}

/** The notes that a repository keeps for agents. */
async function readGuide(
  workspace: Workspace,
): Promise<{ name: string; text: string } | undefined> {
  for (const name of GUIDE_FILES) {
    const text = await readStart(workspace, name);
    if (text) return { name, text };
  }
  return undefined;
}

/** Gives undefined for what is no regular file of the workspace, such as a link that leads out. */
async function readStart(workspace: Workspace, path: string): Promise<string | undefined> {
  try {
    const bytes = await readFile(workspace, path, async (file) => {
      const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(GUIDE_BYTES) });
      return buffer.subarray(0, bytesRead);
    });
    return decodeText(bytes).replace(/\r\n?/g, '\n').trim();
  } catch (error) {
    if (error instanceof PathError) return undefined;
    throw error;
  }
}
