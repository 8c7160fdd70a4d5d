import { posix } from 'node:path';
import { z } from 'zod';
import type { ToolResult } from '#agent';
import type { CommandResult } from '#sandbox';
import { statPath } from '#workspace';
import { type BuiltIn, type CallContext, defineBuiltIn } from '../define.js';
import { commandOutcome } from '../shell/command.js';
import { GitStepError, Repository } from './repository.js';

const MAX_COMMITS = 100;

const path = z.string().default('.').describe('The repository');
const Path = z.object({ path });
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
    Path,
    (_, file = ':/') => ['status', '--short', '--branch', '--', file],
  ),
  defineQuery('git_branch', 'List the local git branches.', Path, () => ['branch', '--list']),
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
      return report(new Repository(context, at).commit(given.message), context);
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
      const [folder, file] = stats.isDirectory()
        ? [at]
        : [posix.dirname(at), `:(literal)${posix.basename(at)}`];
      return report(new Repository(context, folder).query(toArguments(given, file)), context);
    },
  });
}

async function report(work: Promise<CommandResult>, context: CallContext): Promise<ToolResult> {
  const result = await work.catch((error: unknown) => {
    if (error instanceof GitStepError) return error.result;
    throw error;
  });
  return commandOutcome(result, context.commandSeconds);
}
