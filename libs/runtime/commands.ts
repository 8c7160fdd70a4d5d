// Runs the two commands that a request brings: its set-up and its check.
import type { Run } from '#agent';
import type { CheckResult } from '#protocol';
import { type Invocation, IS_WINDOWS } from '#sandbox';
import { commandOutcome, type Shell } from '#tools';
import { type DiskGuard, DiskLimitError, FLOOR } from '#workspace';
import type { Homes } from './homes.js';
import type { Mask } from './mask.js';
import { commandLost, LOW_ON_DISK } from './prompts.js';

/** A command can kill itself in a way that looks like a loss, so it is not repeated for ever. */
export const MAX_LOSSES = 3;

/** What only bash understands. `source` counts only as a command, since it is a common word. */
const NEEDS_BASH =
  /(?:^|[\n;&|(){`!]|\b(?:if|elif|then|else|do)\b)[ \t]*source\s|\[\[\s|\bpipefail\b|(?<!<)<<<(?!<)|<\(/;
const IN_BASH = `if command -v bash >/dev/null; then exec bash --norc -O xpg_echo -c -- "$1"; fi; exec /bin/sh -c -- "$1"`;

type Stage = 'setup' | 'check';

interface Place {
  shell: Shell;
  homes: Homes;
  disk: DiskGuard;
  mask: Mask | undefined;
}

export interface StageCommand extends Partial<Pick<Invocation, 'workspace' | 'env' | 'network'>> {
  command: string;
  seconds: number;
}

export type CommandEnd = Omit<CheckResult, 'attempt'>;

/** The end of a command that gave no exit code, or did not run. */
export function failedCommand(output: string): CommandEnd {
  return { passed: false, exit_code: null, output };
}

/**
 * Runs a set-up or a check. What is not the command's own doing costs it no attempt: it runs again
 * if its process was lost, or if others had filled the disk. It rejects once the signal aborts.
 */
export async function runCommand(
  stage: Stage,
  place: Place,
  request: StageCommand,
  { log, signal }: Pick<Run, 'log' | 'signal'>,
): Promise<CommandEnd> {
  const { disk, mask } = place;
  const masked = (end: CommandEnd): CommandEnd => ({
    ...end,
    output: mask?.text(end.output) ?? end.output,
  });
  try {
    for (let losses = 0; losses < MAX_LOSSES; losses++) {
      const ended = await disk.outlast(signal, () =>
        runOnce(stage, place, request, { log, signal }),
      );
      if (ended) return masked(ended);
      signal.throwIfAborted();
    }
    return failedCommand(commandLost(MAX_LOSSES));
  } catch (error) {
    if (signal.aborted || !(error instanceof DiskLimitError)) throw error;
    return masked(failedCommand(LOW_ON_DISK.commandStopped(error.message)));
  }
}

/** Gives undefined if the command was interrupted. */
async function runOnce(
  stage: Stage,
  { shell, homes, disk, mask }: Place,
  { command: line, seconds, ...rest }: StageCommand,
  { log, signal }: Pick<Run, 'log' | 'signal'>,
): Promise<CommandEnd | undefined> {
  const began = performance.now();
  const write = (text: string): void => log.append({ type: `${stage}.output`, data: { text } });
  const live = mask?.stream(write);
  const command = {
    command: chooseShell(line),
    workspace: shell.workspace.root,
    ...rest,
    seconds,
    onOutput: live?.write ?? write,
  };
  const writer = homes.isShared ? 'command' : 'stage';
  const result = await disk
    .watch(writer, signal, (watched) => homes[stage]({ ...command, signal: watched }))
    .finally(live?.end);
  const { status, output } = commandOutcome(result, seconds);
  if (status === 'interrupted') return undefined;
  // Many programs do not say why a write failed, so their output is not asked.
  if (status !== 'ok' && disk.wasFullSince(began))
    throw new DiskLimitError(FLOOR, { isBystander: true });
  return { passed: status === 'ok', exit_code: result.stopped ? null : result.exitCode, output };
}

/**
 * bash would break some lines that work in dash, such as `UID=1000` or `echo {"a":1,"b":2}`. So it
 * gets only those that need it.
 */
function chooseShell(line: string): string | string[] {
  return !IS_WINDOWS && NEEDS_BASH.test(line) ? ['/bin/sh', '-c', IN_BASH, 'sh', line] : line;
}
