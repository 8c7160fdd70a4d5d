import type { ByteString, ObjectStore } from '../git/store.js';

/** A path's mode and object. */
export interface Entry {
  mode: string;
  id: string;
}

/** A side is undefined where the path does not exist. */
export interface Edit {
  path: ByteString;
  before: Entry | undefined;
  after: Entry | undefined;
}

const RAW_EDIT = /:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0/g;
export const ABSENT = '000000';
export const SUBMODULE = '160000';

/** How two trees or commits differ, by path. An empty `from` stands for no files. */
export async function readEdits(
  store: ObjectStore,
  from: string,
  to: string,
): Promise<Map<ByteString, Edit>> {
  if (from === to) return new Map();
  const script = 'git diff-tree -r -z "${1:-$(git mktree </dev/null)}" "$2"';
  const listing = await store.read({ script, args: [from, to] });
  return new Map(
    [...listing.matchAll(RAW_EDIT)].map(([, oldMode, newMode, oldId, newId, path = '']) => [
      path,
      { path, before: toEntry(oldMode, oldId), after: toEntry(newMode, newId) },
    ]),
  );
}

function toEntry(mode = ABSENT, id = ''): Entry | undefined {
  return mode === ABSENT ? undefined : { mode, id };
}

export function isSame(a: Entry | undefined, b: Entry | undefined): boolean {
  return a?.mode === b?.mode && a?.id === b?.id;
}

/** Gives the id of a tree with these edits. An empty `tree` stands for no files. */
export async function applyEdits(store: ObjectStore, tree: string, edits: Edit[]): Promise<string> {
  const script = `export GIT_INDEX_FILE="$GIT_DIR/edited"
    git read-tree "\${1:---empty}"
    git update-index -z --index-info
    git write-tree`;
  const input = edits
    .map(
      ({ path, before, after }) => `${after?.mode ?? ABSENT} ${(after ?? before)?.id}\t${path}\0`,
    )
    .join('');
  return (await store.read({ script, args: [tree], input })).trim();
}
