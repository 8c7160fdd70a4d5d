import { posix } from 'node:path';
import { z } from 'zod';
import type { ToolResult } from '#agent';
import { isBorrowed, statPath } from '#workspace';
import { type BuiltIn, type CallContext, defineBuiltIn } from '../define.js';
import { commandOutcome, runScript } from '../shell/command.js';

const MAX_COMMITS = 100;

/** Without a sandbox, git would find a repository of the server's above a session's workspace. */
const STAY_INSIDE = 'borrowed=; export GIT_CEILING_DIRECTORIES="${PWD%/*}"\n';

/** The arguments of a script start with the folder to work in, and the run's own memory folder. */
const ENTER = `root=$(pwd -P); memory=\${2:+$root/$2}; cd "./$1" && shift 2 || exit
`;

/**
 * Lists the folders that hold conversations in `$memories`, a line each: the run's own and, in
 * the user's directory, each uncommitted one that an earlier run has left under the default name.
 */
const FIND_MEMORIES = `set -f; IFS='
'
top=$(git rev-parse --show-toplevel) || exit
memories=$(cd "$top" || exit
  case "$memory" in "$top"/*) printf '%s\\n' "\${memory#"$top"/}" ;; esac
  [ "$borrowed" ] || exit 0
  git ls-files -z -co --exclude-standard -- ':(glob)**/agent_memory/conversation.json' |
    tr '\\0' '\\n' | while read -r file; do
      git cat-file -e "HEAD:$file" 2>/dev/null || printf '%s\\n' "\${file%/*}"
    done)`;

const EXCLUDE_MEMORIES = 'for m in $memories; do set -- "$@" ":(top,exclude,literal)$m"; done';

const QUERY = `case $1 in status | diff) ${FIND_MEMORIES}; ${EXCLUDE_MEMORIES} ;; esac
exec git --no-optional-locks -c color.ui=never -c core.quotePath=false "$@"`;

/** If the repository begins above the workspace, what lies outside it is not staged or committed. */
const COMMIT = `${FIND_MEMORIES}
case "$root" in "$top"/*) part=":(literal)$root" ;; *) part= ;; esac
git add --all -- \${part:+"$part"} || exit
for m in $memories; do git reset -q -- ":(top,literal)$m" || exit; done
git config user.name >/dev/null || set -- "$@" -c user.name=errand
git config user.email >/dev/null || set -- "$@" -c user.email=errand@localhost
set -- "$@" commit --cleanup=whitespace --file=-
if [ -n "$part" ]; then set -- "$@" -- "$part"; ${EXCLUDE_MEMORIES}; fi
exec git "$@"`;

const path = z.string().default('.').describe('The repository');
const Repository = z.object({ path });
const Diff = z.object({ path, staged: z.boolean().default(false) });
const Log = z.object({ path, count: z.int().min(1).default(20) });

/**
 * None is read-only: a repository's config can name programs (filters, hooks, a file monitor) that
 * git runs even for a status, and no option turns all of them off.
 */
export const gitTools = [
  defineQuery(
    'git_status',
    'Show the git status: the branch, and changed, staged and untracked files.',
    Repository,
    (_, file = ':/') => ['status', '--short', '--branch', '--', file],
  ),
  defineQuery('git_branch', 'List the local git branches.', Repository, () => ['branch', '--list']),
  defineQuery(
    'git_diff',
    'Show uncommitted changes as a git diff (patch). A file as path narrows it.',
    Diff,
    ({ staged }, file = ':/') => [
      'diff',
      '--no-ext-diff',
      ...(staged ? ['--cached'] : []),
      '--',
      file,
    ],
  ),
  defineQuery(
    'git_log',
    'Show the git history: recent commits, one a line. A file as path narrows it.',
    Log,
    ({ count }, file) => [
      'log',
      '--oneline',
      `-${Math.min(count, MAX_COMMITS)}`,
      ...(file ? ['--', file] : []),
    ],
  ),
  defineBuiltIn({
    name: 'git_commit',
    description: 'Stage all changes in a git repository and commit them.',
    input: z.object({ message: z.string().trim().min(1).max(100_000), path }),
    kind: 'execute',
    asks: true,
    async run(given, context) {
      const { path: at, stats } = await statPath(context.workspace, given.path);
      if (!stats.isDirectory())
        throw new Error("path must be the repository's folder. To commit one file, use sh.");
      return git(context, COMMIT, [at], given.message);
    },
  }),
];

/** A tool that shows what git says. `file` is the pathspec that narrows it to one file. */
function defineQuery<Input extends { path: string }>(
  name: string,
  description: string,
  input: z.ZodType<Input>,
  toArguments: (input: Input, file?: string) => string[],
): BuiltIn {
  return defineBuiltIn({
    name,
    description,
    input,
    kind: 'execute',
    async run(given, context) {
      const { path: at, stats } = await statPath(context.workspace, given.path);
      const args = stats.isDirectory()
        ? [at, ...toArguments(given)]
        : [posix.dirname(at), ...toArguments(given, `:(literal)${posix.basename(at)}`)];
      return git(context, QUERY, args);
    },
  });
}

async function git(
  context: CallContext,
  body: string,
  [folder = '', ...rest]: string[],
  input?: string,
): Promise<ToolResult> {
  // The user's own folder may well be part of a larger repository.
  const script = (isBorrowed(context.workspace) ? 'borrowed=1\n' : STAY_INSIDE) + ENTER + body;
  const args = [folder, context.memoryFolder ?? '', ...rest];
  const result = await runScript(context, { needs: 'git', script, args, input });
  return commandOutcome(result, context.commandSeconds);
}
