// Runs ripgrep on the workspace, in a sandbox of its own that has none of the job's variables.
import { text as readText } from 'node:stream/consumers';
import { onAbort, shorten } from '#base';
import { IS_WINDOWS, quoteForShell } from '#sandbox';
import type { CallContext } from '../define.js';

const NOT_FOUND = 127;
const MAX_ERROR_CHARS = 2000;

/** Folders that are entered only when a call names them, whether or not they are ignored. */
export const BULKY_FOLDERS = ['.git', 'node_modules'];

const WALK = [
  '--no-config --no-messages --no-ignore-messages --no-mmap --null --path-separator=/',
  '--hidden --no-require-git --no-ignore-global',
].flatMap((flags) => flags.split(' '));
const FIND_ANY = ['--files', '--quiet', '--glob=!.*'];
const SKIP_BULKY = BULKY_FOLDERS.map((name) => `--glob=!${name}`);

const inShell = (words: string[]): string => words.map(quoteForShell).join(' ');

/** Where the rules leave nothing of a folder, as in `.venv`, the call has asked for ignored files. */
const SCRIPT = `command -v rg >/dev/null || exit ${NOT_FOUND}
top=$1 parents=$2; shift 2
rg ${inShell(WALK)} "$parents" ${inShell(FIND_ANY)} -- "$top" || set -- --no-ignore "$@"
exec rg ${inShell(WALK)} "$parents" "$@" ${inShell(SKIP_BULKY)} -- "$top"`;

export interface Walk {
  /** A file or folder, from the workspace root. ripgrep puts `./` before each path that it prints. */
  path: string;
  args: string[];
  /** What ends each record of the output. */
  separator: string;
}

/** Gives ripgrep's output in batches of records, with one character for each byte. */
export async function* runRipgrep(context: CallContext, walk: Walk): AsyncGenerator<string[]> {
  const { open, workspace, key, signal } = context;
  signal.throwIfAborted();
  const command = await buildCommand(context, walk);
  const ripgrep = await open({ command, workspace: workspace.root, key });
  const unlink = onAbort(signal, () => ripgrep.kill());
  const errors = readText(ripgrep.stderr);
  try {
    let partial = '';
    for await (const chunk of ripgrep.stdout.setEncoding('latin1')) {
      const records = String(chunk).split(walk.separator);
      records[0] = partial + (records[0] ?? '');
      partial = records.pop() ?? '';
      yield records;
    }
    const { exitCode, stopped } = await ripgrep.exited;
    signal.throwIfAborted();
    if (exitCode === NOT_FOUND) {
      throw new Error(
        `rg is not installed. Search with ${IS_WINDOWS ? 'findstr' : 'grep'} in sh, and tell the user that errand needs the package ripgrep.`,
      );
    }
    // Exit code 2 with no message means only that some file could not be read.
    const why = shorten((await errors).trim(), MAX_ERROR_CHARS);
    if (stopped || exitCode > 2 || (exitCode > 0 && why)) {
      throw new Error(why || 'the search was stopped before its end. Try again, or ask for less.');
    }
  } finally {
    unlink();
    ripgrep.kill();
    await ripgrep.exited;
  }
}

/** The script saves starting a second sandbox. Windows has no shell for it, and takes its steps here. */
async function buildCommand(
  { run, workspace, commandSeconds: seconds, signal }: CallContext,
  { path, args }: Walk,
): Promise<string[]> {
  const top = `./${path}`;
  // With no sandbox, the folders above the workspace can have rules of their own.
  const parents = path === '' ? '--no-ignore-parent' : '--ignore-parent';
  if (!IS_WINDOWS) return ['/bin/sh', '-c', SCRIPT, 'rg', top, parents, ...args];
  const ripgrep = (flags: string[]): string[] => ['rg', ...WALK, parents, ...flags, '--', top];
  const found = await run({
    command: ripgrep(FIND_ANY),
    workspace: workspace.root,
    seconds,
    signal,
  });
  return ripgrep([...(found.exitCode === 0 ? [] : ['--no-ignore']), ...args, ...SKIP_BULKY]);
}

/** Turns a path that ripgrep has printed into one from the workspace root. */
export function toWorkspacePath(printed: string): string {
  return Buffer.from(printed.slice('./'.length), 'latin1').toString();
}
