import { readOrigin, RepoError, type RepoContext } from './context.js';
import { type ByteString, type ObjectStore, withStore } from './store.js';
import { changesBetween, readTrees, listFiles, findIgnored, writeTree } from './trees.js';

const MAX_GLOBS = 100;
const MAX_GLOB_CHARS = 256;
/** The time that git takes to match can grow as a power of this number. */
const MAX_WILDCARDS = 6;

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
  /** The `.gitignore` files as they were, so that a rule added later cannot hide a change. */
  rules: string;
}

/** Why these globs cannot protect files, if they cannot. */
export function globProblem(globs: string[]): string | undefined {
  if (globs.length > MAX_GLOBS) return `There are over ${MAX_GLOBS} globs.`;
  for (const glob of globs) {
    const why = checkGlob(glob);
    if (why) return `The glob ${JSON.stringify(glob.slice(0, MAX_GLOB_CHARS))} ${why}.`;
  }
  return undefined;
}

function checkGlob(glob: string): string | undefined {
  if (glob.trim() === '') return 'is empty';
  if (glob.length > MAX_GLOB_CHARS) return `is over ${MAX_GLOB_CHARS} characters long`;
  if (/\p{Cc}/u.test(glob)) return 'has a control character';
  if (glob.split('/').includes('..')) return 'has ".." in it';
  if (glob.split(/\*+/).length - 1 > MAX_WILDCARDS) return `has over ${MAX_WILDCARDS} wildcards`;
  return undefined;
}

/** Writes a glob as a line of an ignore file, where `./x` and `.` would match nothing and `#x` is a comment. */
function asRule(glob: string): string {
  if (/^(\.|\.?\/)$/.test(glob)) return '*';
  return glob.replace(/^(!?)\.\//, '$1/').replace(/^#/, String.raw`\#`);
}

/** Records the files that the globs protect, for `changedSince` to compare. */
export async function fingerprint(
  repo: RepoContext,
  globs: string[],
  signal: AbortSignal,
): Promise<Fingerprint> {
  const problem = globProblem(globs);
  if (problem) throw new RepoError(problem);
  return withStore(repo, signal, async (store) => {
    const [origin, all] = await Promise.all([readOrigin(repo), listFiles(store)]);
    const ignoreFiles = all.filter((path) => IGNORE_FILE.test(path));
    const rules = await writeTree(store, ignoreFiles);
    const tracked = origin ? [origin.tree] : [];
    return { files: await protectedTree(store, all, { globs, rules, tracked }), rules };
  });
}

/** The protected paths that were added, changed or deleted since `fingerprint` saw these globs. */
export function changedSince(
  repo: RepoContext,
  globs: string[],
  { files, rules }: Fingerprint,
  signal: AbortSignal,
): Promise<string[]> {
  return withStore(repo, signal, async (store) => {
    const all = await listFiles(store);
    const now = await protectedTree(store, all, { globs, rules, tracked: [files] });
    return (await changesBetween(store, files, now)).map(({ path }) => path);
  });
}

async function protectedTree(
  store: ObjectStore,
  all: ByteString[],
  { globs, rules, tracked }: { globs: string[]; rules: string; tracked: string[] },
): Promise<string> {
  const lines = globs.map(asRule);
  const files = all.filter((path) => !CACHES.test(path));
  const named = [...(await findIgnored(store, files, { prepare: BY_GLOBS, args: lines }))];
  const ignored = await findIgnored(store, [...named, ...lines.map(pathBelow)], {
    prepare: BY_STORED_RULES,
    args: [rules],
  });
  // A glob that is itself ignored, such as `.env` or `build/**`, can only mean ignored files.
  const overriding = lines.filter((line) => line.startsWith('!') || ignored.has(pathBelow(line)));
  if (overriding.length > 0) {
    const meant = await findIgnored(store, named, { prepare: BY_GLOBS, args: overriding });
    for (const path of meant) ignored.delete(path);
  }
  for (const { path } of await readTrees(store, tracked)) ignored.delete(path);
  const paths = named.filter((path) => !ignored.has(path));
  return writeTree(store, paths);
}

/** Git ignores this path exactly if it ignores the file or folder that the rule's text names. */
function pathBelow(rule: string): ByteString {
  return Buffer.from(`${rule}/file`).toString('latin1');
}
