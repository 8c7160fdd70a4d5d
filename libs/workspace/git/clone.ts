import { randomUUID } from 'node:crypto';
import { readdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '#base';
import { removeTree } from '#base/disk';
import { parseOrThrow, RepoRequest, type StoredRepo } from '#protocol';
import type { Network } from '#sandbox';
import { prepareWorkspace } from '../files/root.js';
import { download } from './download.js';
import { makeOwned, readOrigin, RepoError, type RepoContext, writeOrigin } from './context.js';
import { withStore } from './store.js';
import { captureTree } from './trees.js';

/** Copies the commit's files as one pack, which is much quicker than storing them one by one. */
const IMPORT_TREE = `cloned() { GIT_OBJECT_DIRECTORY=.git/objects git "$@"; }
tree=$(cloned rev-parse "$1^{tree}")
echo "$tree" | cloned pack-objects -q --revs --window=0 --stdout | git index-pack --stdin >/dev/null
echo "$tree"`;

export interface Checkout {
  url: string;
  /** As it was asked for, or else the default branch. */
  ref: string;
  commit: string;
}

/** Fills an empty workspace with a shallow checkout, or keeps the one that an earlier call made. */
export async function cloneRepo(
  repo: RepoContext,
  source: StoredRepo,
  network: Network,
  signal: AbortSignal,
): Promise<Checkout> {
  parseOrThrow(RepoRequest, source, ({ message }) => new RepoError(`repo.${message}`));
  const url = new URL(source.url);
  const { workspace } = repo;
  await prepareWorkspace(workspace);
  if ((await readdir(workspace.root)).length > 0) return reuse(repo, source);

  // The checkout takes the workspace's place in one step, so no crash leaves half of it there.
  const root = join(workspace.staging, `clone-${randomUUID()}`);
  const draft = { ...repo, workspace: { ...workspace, root } };
  try {
    await makeOwned(repo, root);
    const { ref, token } = source;
    const { commit, branch } = await download(draft, { url, ref, token, network, signal });
    const tree = await withStore(draft, signal, async (store) => {
      const committed = await store.read({ script: IMPORT_TREE, args: [commit] });
      // Attributes can make the checked-out bytes differ from the committed ones.
      return captureTree(store, [committed.trim()]);
    });
    const clone = { url: source.url, ref: ref ?? branch ?? 'HEAD', commit };
    await writeOrigin(repo, { tree, clone, pending: true });
    await rename(root, workspace.root).catch((error: unknown) => {
      throw ['ENOTEMPTY', 'EEXIST'].includes(codeOf(error) ?? '') ? occupied('other files') : error;
    });
    await writeOrigin(repo, { tree, clone });
    return clone;
  } finally {
    await removeTree(root);
  }
}

async function reuse(repo: RepoContext, { url, ref }: StoredRepo): Promise<Checkout> {
  const clone = (await readOrigin(repo))?.clone;
  if (!clone) throw occupied('other files');
  if (!isSameRepository(url, clone.url)) throw occupied(`another repository, ${clone.url}`);
  const names = [clone.ref, clone.commit].map(shortName);
  if (ref === undefined || names.includes(shortName(ref))) return clone;
  throw occupied(`this repository at ${clone.ref}, not ${ref}`);
}

function isSameRepository(one: string, other: string): boolean {
  const bare = (url: string): string => new URL(url).href.replace(/(\.git)?\/?$/, '');
  return bare(one) === bare(other);
}

function shortName(ref: string): string {
  return ref.replace(/^refs\/(heads\/|tags\/)?/, '');
}

function occupied(content: string): RepoError {
  return new RepoError(`The session's workspace already holds ${content}. Use a new session.`);
}
