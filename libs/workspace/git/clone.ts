import { randomUUID } from 'node:crypto';
import { readdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '#base';
import { removeTree } from '#base/disk';
import type { Network } from '#sandbox';
import { prepareWorkspace } from '../files/root.js';
import { download } from './download.js';
import { readOrigin, writeOrigin } from './origin.js';
import { makeOwned, RepoError, type Site } from './site.js';
import { checkSource, isSameRepository, type RepoSource } from './source.js';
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
  site: Site,
  source: RepoSource,
  network: Network,
  signal: AbortSignal,
): Promise<Checkout> {
  const url = checkSource(source);
  const { workspace } = site;
  await prepareWorkspace(workspace);
  if ((await readdir(workspace.root)).length > 0) return reuse(site, source);

  // The checkout takes the workspace's place in one step, so no crash leaves half of it there.
  const root = join(workspace.staging, `clone-${randomUUID()}`);
  const draft = { ...site, workspace: { ...workspace, root } };
  try {
    await makeOwned(site, root);
    const { ref, token } = source;
    const { commit, branch } = await download(draft, { url, ref, token, network, signal });
    const tree = await withStore(draft, signal, async (store) => {
      const committed = await store.read({ script: IMPORT_TREE, args: [commit] });
      // Attributes can make the checked-out bytes differ from the committed ones.
      return captureTree(store, [committed.trim()]);
    });
    const clone = { url: source.url, ref: ref ?? branch ?? 'HEAD', commit };
    await writeOrigin(site, { tree, clone, pending: true });
    await rename(root, workspace.root).catch((error: unknown) => {
      throw ['ENOTEMPTY', 'EEXIST'].includes(codeOf(error) ?? '') ? occupied('other files') : error;
    });
    await writeOrigin(site, { tree, clone });
    return clone;
  } finally {
    await removeTree(root);
  }
}

async function reuse(site: Site, { url, ref }: RepoSource): Promise<Checkout> {
  const clone = (await readOrigin(site))?.clone;
  if (!clone) throw occupied('other files');
  if (!isSameRepository(url, clone.url)) throw occupied(`another repository, ${clone.url}`);
  const names = [clone.ref, clone.commit].map(shortName);
  if (ref === undefined || names.includes(shortName(ref))) return clone;
  throw occupied(`this repository at ${clone.ref}, not ${ref}`);
}

function shortName(ref: string): string {
  return ref.replace(/^refs\/(heads\/|tags\/)?/, '');
}

function occupied(content: string): RepoError {
  return new RepoError(`The session's workspace already holds ${content}. Use a new session.`);
}
