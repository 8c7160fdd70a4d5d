import { posix } from 'node:path';
import { z } from 'zod';
import type { ToolResult } from '#agent';
import { statPath } from '#workspace';
import { type BuiltIn, defineBuiltIn } from '../define.js';
import type { Shell } from '../host.js';
import { commandOutcome, runScript } from '../shell/command.js';

const MAX_COMMITS = 100;

/** Without a sandbox, git would otherwise find a repository above the workspace. */
const ENTER = 'export GIT_CEILING_DIRECTORIES="${PWD%/*}"; cd "./$1" && shift || exit\n';

const QUERY = `${ENTER}exec git --no-optional-locks --literal-pathspecs -c color.ui=never -c core.quotePath=false "$@"`;

const COMMIT = `${ENTER}git add --all || exit
git config user.name >/dev/null || set -- "$@" -c user.name=errand
git config user.email >/dev/null || set -- "$@" -c user.email=errand@localhost
exec git "$@" commit --cleanup=whitespace --file=-`;

const path = z.string().default('.').describe('The repository');
const Repository = z.object({ path });
const Diff = z.object({ path, staged: z.boolean().default(false) });
const Log = z.object({ path, count: z.int().min(1).default(20) });
const Commit = z.object({ message: z.string().trim().min(1).max(100_000), path });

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
    input: Commit,
    kind: 'execute',
    subject: 'message',
    asks: true,
    readOnly: false,
    async run(given, context) {
      const { path: at, stats } = await statPath(context.workspace, given.path);
      if (!stats.isDirectory())
        throw new Error("path must be the repository's folder. To commit one file, use sh.");
      return git(context, { script: COMMIT, args: [at], input: given.message });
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
    subject: 'path',
    readOnly: false,
    async run(given, context) {
      const { path: at, stats } = await statPath(context.workspace, given.path);
      const args = stats.isDirectory()
        ? [at, ...toArguments(given, [])]
        : [posix.dirname(at), ...toArguments(given, ['--', posix.basename(at)])];
      return git(context, { script: QUERY, args });
    },
  });
}

async function git(
  shell: Shell & { signal: AbortSignal },
  call: { script: string; args: string[]; input?: string },
): Promise<ToolResult> {
  const result = await runScript(shell, { needs: 'git', ...call }, shell.signal);
  return commandOutcome(result, shell.commandSeconds);
}
