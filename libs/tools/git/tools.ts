import { posix } from 'node:path';
import { z } from 'zod';
import type { ToolResult } from '#agent';
import { isBorrowed, statPath } from '#workspace';
import { type BuiltIn, type CallContext, defineBuiltIn } from '../define.js';
import { commandOutcome, runScript } from '../shell/command.js';

const MAX_COMMITS = 100;

/** Without a sandbox, git would find a repository of the server's above a session's workspace. */
const STAY_INSIDE = 'export GIT_CEILING_DIRECTORIES="${PWD%/*}"\n';

const ENTER = 'root=$(pwd -P); cd "./$1" && shift || exit\n';

const QUERY = `${ENTER}exec git --no-optional-locks --literal-pathspecs -c color.ui=never -c core.quotePath=false "$@"`;

/**
 * Commits all but the memory folder, which is its argument. If the repository begins above the
 * workspace, what lies outside the workspace is neither staged nor committed.
 */
const COMMIT = `${ENTER}memory=\${1:+$root/$1}; shift
top=$(git rev-parse --show-toplevel) || exit
case "$root" in "$top"/*) part=$root ;; *) part= ;; esac
git --literal-pathspecs add --all -- \${part:+"$part"} || exit
case "$memory" in "$top"/*) git --literal-pathspecs reset -q -- "$memory" || exit ;; esac
git config user.name >/dev/null || set -- "$@" -c user.name=errand
git config user.email >/dev/null || set -- "$@" -c user.email=errand@localhost
set -- "$@" commit --cleanup=whitespace --file=-
[ -z "$part" ] || set -- "$@" -- ":(literal)$part" \${memory:+":(exclude,literal)$memory"}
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
    (_, only) => ['status', '--short', '--branch', ...only],
  ),
  defineQuery('git_branch', 'List the local git branches.', Repository, () => ['branch', '--list']),
  defineQuery(
    'git_diff',
    'Show uncommitted changes as a git diff (patch). A file as path narrows it.',
    Diff,
    ({ staged }, only) => ['diff', '--no-ext-diff', ...(staged ? ['--cached'] : []), ...only],
  ),
  defineQuery(
    'git_log',
    'Show the git history: recent commits, one a line. A file as path narrows it.',
    Log,
    ({ count }, only) => ['log', '--oneline', `-${Math.min(count, MAX_COMMITS)}`, ...only],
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
      const args = [at, context.memoryFolder ?? ''];
      return git(context, COMMIT, args, given.message);
    },
  }),
];

/** A tool that shows what git says. `only` holds the arguments that narrow it to one file. */
function defineQuery<Input extends { path: string }>(
  name: string,
  description: string,
  input: z.ZodType<Input>,
  toArguments: (input: Input, only: string[]) => string[],
): BuiltIn {
  return defineBuiltIn({
    name,
    description,
    input,
    kind: 'execute',
    async run(given, context) {
      const { path: at, stats } = await statPath(context.workspace, given.path);
      const args = stats.isDirectory()
        ? [at, ...toArguments(given, [])]
        : [posix.dirname(at), ...toArguments(given, ['--', posix.basename(at)])];
      return git(context, QUERY, args);
    },
  });
}

async function git(
  context: CallContext,
  body: string,
  args: string[],
  input?: string,
): Promise<ToolResult> {
  // The user's own folder may well be part of a larger repository.
  const script = isBorrowed(context.workspace) ? body : STAY_INSIDE + body;
  const result = await runScript(context, { needs: 'git', script, args, input });
  return commandOutcome(result, context.commandSeconds);
}
