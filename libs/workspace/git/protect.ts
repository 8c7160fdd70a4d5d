import { asRule, globProblem } from './globs.js';
import { readOrigin } from './origin.js';
import { RepoError, type Site } from './site.js';
import { type Bytes, type Store, withStore } from './store.js';
import { changesBetween, entriesOf, listFiles, matching, writeTree } from './trees.js';

/** Running Python's tests leaves these, also where no `.gitignore` says so. */
const CACHES = /(^|\/)(__pycache__|\.pytest_cache)\//;
const IGNORE_FILE = /(^|\/)\.gitignore$/;

const BY_GLOBS = String.raw`cd "$(mktemp -d "$GIT_DIR/globs.XXXXXX")"
  printf '%s\n' "$@" > .gitignore`;
const BY_STORED_RULES = `cd "$(mktemp -d "$GIT_DIR/rules.XXXXXX")"
  GIT_INDEX_FILE="$PWD.index" git read-tree --reset -u "$1"`;

/** The ids of two stored trees. */
export interface Fingerprint {
  /** The protected files. */
  files: string;
  /** The `.gitignore` files of that moment, so that later ones hide nothing. */
  rules: string;
}

export async function fingerprint(
  site: Site,
  globs: string[],
  signal: AbortSignal,
): Promise<Fingerprint> {
  const problem = globProblem(globs);
  if (problem) throw new RepoError(problem);
  return withStore(site, signal, async (store) => {
    const [origin, all] = await Promise.all([readOrigin(site), listFiles(store)]);
    const ignoreFiles = all.filter((path) => IGNORE_FILE.test(path));
    const rules = await writeTree(store, ignoreFiles);
    const tracked = origin ? [origin.tree] : [];
    return { files: await protectedTree(store, all, { globs, rules, tracked }), rules };
  });
}

/** The protected paths that were added, changed or deleted since `fingerprint` saw these globs. */
export function changedSince(
  site: Site,
  globs: string[],
  { files, rules }: Fingerprint,
  signal: AbortSignal,
): Promise<string[]> {
  return withStore(site, signal, async (store) => {
    const all = await listFiles(store);
    const now = await protectedTree(store, all, { globs, rules, tracked: [files] });
    return (await changesBetween(store, files, now)).map(({ path }) => path);
  });
}

async function protectedTree(
  store: Store,
  all: Bytes[],
  { globs, rules, tracked }: { globs: string[]; rules: string; tracked: string[] },
): Promise<string> {
  const lines = globs.map(asRule);
  const files = all.filter((path) => !CACHES.test(path));
  const named = [...(await matching(store, files, { prepare: BY_GLOBS, args: lines }))];
  const ignored = await matching(store, [...named, ...lines.map(pathBelow)], {
    prepare: BY_STORED_RULES,
    args: [rules],
  });
  // A glob that is itself ignored, such as `.env` or `build/**`, can only mean ignored files.
  const insisting = lines.filter((line) => line.startsWith('!') || ignored.has(pathBelow(line)));
  if (insisting.length > 0) {
    const meant = await matching(store, named, { prepare: BY_GLOBS, args: insisting });
    for (const path of meant) ignored.delete(path);
  }
  for (const { path } of await entriesOf(store, tracked)) ignored.delete(path);
  const paths = named.filter((path) => !ignored.has(path));
  return writeTree(store, paths);
}

/** A path that is ignored if the rule's own text is, be that a file's name or a folder's. */
function pathBelow(rule: string): Bytes {
  return Buffer.from(`${rule}/file`).toString('latin1');
}
