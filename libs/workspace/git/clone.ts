import { readdir, rename } from 'node:fs/promises';
import { errorCode, withTimeout } from '#base';
import { parseOrThrow, RepoRequest, type StoredRepo } from '#protocol';
import type { Network } from '#sandbox';
import { prepareWorkspace } from '../files/root.js';
import { type Clone, readOrigin, type RepoContext, RepoError, writeOrigin } from './context.js';
import { downloadCommit } from './download.js';
import { isSameRef, namesCommit, resolveRef } from './refs.js';
import { type Remote, withScratchFolder } from './remote.js';
import { syncRepo } from './sync.js';

/** A job that fetches nothing should not wait long for a server that is down. */
const LOOK_SECONDS = 10;

export type Checkout = Pick<Clone, 'url' | 'ref' | 'commit'>;

/**
 * Fills an empty workspace with a checkout, or keeps or syncs the one that an earlier call made.
 * `beforePlacing` throws to refuse a new checkout, which leaves the workspace empty.
 */
export async function cloneRepo(
  repo: RepoContext,
  source: StoredRepo,
  network: Network,
  signal: AbortSignal,
  beforePlacing?: () => Promise<void>,
): Promise<Checkout> {
  parseOrThrow(RepoRequest, source, ({ message }) => new RepoError(`repo.${message}`));
  const remote = { url: new URL(source.url), token: source.token, network, signal };
  await prepareWorkspace(repo.workspace);
  const isEmpty = (await readdir(repo.workspace.root)).length === 0;
  const { url, ref, commit } = await (isEmpty
    ? cloneAnew(repo, remote, source, beforePlacing)
    : reuse(repo, remote, source));
  return { url, ref, commit };
}

async function cloneAnew(
  repo: RepoContext,
  remote: Remote,
  source: StoredRepo,
  beforePlacing: (() => Promise<void>) | undefined,
): Promise<Clone> {
  const { url, ref, depth, submodules } = source;
  const target = ref === undefined ? undefined : await resolveRef(repo, remote, ref);
  // The checkout takes the workspace's place in one step, so no crash leaves half of it there.
  return withScratchFolder(repo, async (folder) => {
    const request = { folder, target, depth, submodules };
    const { commit, branch, tree } = await downloadCommit(repo, remote, request);
    await beforePlacing?.();
    const clone = { url, ref: ref ?? branch ?? 'HEAD', commit, depth, submodules };
    await writeOrigin(repo, { tree, clone, pending: true });
    await rename(folder, repo.workspace.root).catch((error: unknown) => {
      throw ['ENOTEMPTY', 'EEXIST'].includes(errorCode(error) ?? '')
        ? occupied('other files')
        : error;
    });
    await writeOrigin(repo, { tree, clone });
    return clone;
  });
}

async function reuse(repo: RepoContext, remote: Remote, source: StoredRepo): Promise<Clone> {
  const origin = await readOrigin(repo);
  const clone = origin?.clone;
  if (!clone) throw occupied('other files');
  const bare = (href: string): string => new URL(href).href.replace(/(\.git)?\/?$/, '');
  if (bare(source.url) !== bare(clone.url)) throw occupied(`another repository, ${clone.url}`);
  if (source.sync) return syncRepo(repo, remote, { ...origin, clone }, source);
  const { ref = clone.ref } = source;
  if (isSameRef(ref, clone.ref) || namesCommit(ref, clone.commit)) return clone;
  throw occupied(`this repository at ${clone.ref}, not ${ref}`, 'Set repo.sync, or use');
}

function occupied(content: string, use = 'Use'): RepoError {
  return new RepoError(`The session's workspace already holds ${content}. ${use} a new session.`);
}

export interface Staleness {
  code: 'repo_stale' | 'repo_not_compared';
  message: string;
}

/** Says how a checkout that is used again differs from what a new clone would give, if it does. */
export async function findStaleness(
  repo: RepoContext,
  source: StoredRepo,
  network: Network,
  signal: AbortSignal,
): Promise<Staleness | undefined> {
  const { clone, pushed } = (await readOrigin(repo)) ?? {};
  if (!clone) return undefined;
  const stale = (fact: string): Staleness => ({
    code: 'repo_stale',
    message: `${fact} This job uses the session's checkout as it is. Set repo.sync to update it.`,
  });
  const { depth = 1, submodules } = clone;
  if ((source.depth ?? depth) !== depth) return stale(`The clone was made with depth ${depth}.`);
  if (source.submodules && !submodules) return stale('The clone was made without submodules.');
  if (namesCommit(source.ref ?? clone.ref, clone.commit)) return undefined;

  const look = { url: new URL(source.url), token: source.token, network };
  const late = new RepoError(`The server gave no answer in ${LOOK_SECONDS} seconds.`);
  try {
    const { commit } = await withTimeout(
      signal,
      LOOK_SECONDS * 1000,
      (limited) => resolveRef(repo, { ...look, signal: limited }, clone.ref),
      late,
    );
    const isKnown = commit === clone.commit || commit === pushed?.commit;
    return isKnown ? undefined : stale(`${clone.ref} has moved to ${commit}.`);
  } catch (error) {
    if (signal.aborted || !(error instanceof RepoError)) throw error;
    const message = `It is not known whether ${clone.ref} has new commits. ${error.message}`;
    return { code: 'repo_not_compared', message };
  }
}
