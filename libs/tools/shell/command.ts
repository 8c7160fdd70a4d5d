import { z } from 'zod';
import { OUTCOME_UNKNOWN, type ToolResult } from '#agent';
import type { Command, CommandResult } from '#sandbox';
import type { Shell } from '../define.js';

/** Linux takes 128 KB for one argument. */
const MAX_COMMAND_BYTES = 120_000;
const NOT_FOUND = 127;
const PACKAGES = { git: 'git', pdftotext: 'poppler-utils', ffmpeg: 'ffmpeg' };

export const CommandText = z
  .string()
  .refine((text) => !text.includes('\0'), 'must not contain NUL')
  .refine(
    (text) => Buffer.byteLength(text) <= MAX_COMMAND_BYTES,
    `must be at most ${MAX_COMMAND_BYTES} bytes; put long text in a file with write_file`,
  );

/** Puts each note that applies on a line of its own below an output. */
export function addNotes(output: string, notes: (string | false | undefined)[]): string {
  return notes.some(Boolean) ? [output.trimEnd(), ...notes].filter(Boolean).join('\n') : output;
}

export function commandOutcome(
  { exitCode, output, stopped, truncated }: CommandResult,
  seconds: number,
): ToolResult {
  const noted = (note: string): string => addNotes(output, [`[${note}]`]);
  const kept = { bytes: Buffer.byteLength(output), truncated };
  if (stopped === 'timeout') {
    return {
      status: 'error',
      output: noted(`The command timed out after ${seconds} s and was killed.`),
      details: { fault: 'timeout', seconds, ...kept },
    };
  }
  if (stopped === 'memory' || stopped === 'descriptors') {
    return { status: 'error', output: output.trimStart(), details: { fault: 'failed', ...kept } };
  }
  if (stopped) return { status: 'interrupted', output: noted(OUTCOME_UNKNOWN), details: kept };
  if (exitCode === 0) return { status: 'ok', output, details: { exit_code: 0, ...kept } };
  return {
    status: 'error',
    output: noted(`exit code ${exitCode}`),
    details: { fault: 'exit_code', exit_code: exitCode ?? undefined, ...kept },
  };
}

export class MissingProgramError extends Error {}

export type ProgramContext = Shell & { signal: AbortSignal };

type Program = keyof typeof PACKAGES;

/** No shell reads the arguments, so the model's words in them stay data. */
export async function runProgram(
  { workspace, run, commandSeconds: seconds, signal }: ProgramContext,
  command: [Program, ...string[]],
  options: Pick<Command, 'input' | 'env'> = {},
): Promise<CommandResult> {
  const result = await run({ ...options, command, workspace: workspace.root, seconds, signal });
  return requireFound(command[0], result);
}

export function requireFound(program: Program, result: CommandResult): CommandResult {
  if (result.exitCode !== NOT_FOUND) return result;
  throw new MissingProgramError(
    `${program} is not installed. Tell the user that errand needs the package ${PACKAGES[program]}.`,
  );
}
