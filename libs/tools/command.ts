import { z } from 'zod';
import { OUTCOME_UNKNOWN, type ToolResult } from '#agent';
import type { CommandResult } from '#sandbox';

/** Linux takes 128 KB for one argument. */
const MAX_COMMAND_BYTES = 120_000;

export const CommandText = z
  .string()
  .refine((text) => !text.includes('\0'), 'must not contain NUL')
  .refine(
    (text) => Buffer.byteLength(text) <= MAX_COMMAND_BYTES,
    `must be at most ${MAX_COMMAND_BYTES} bytes; put long text in a file with write_file`,
  );

export function commandOutcome(
  { exitCode, output, stopped }: CommandResult,
  seconds: number,
): ToolResult {
  const noted = (note: string): string => `${output.trimEnd()}\n[${note}]`.trimStart();
  if (stopped === 'timeout') {
    return {
      status: 'error',
      output: noted(`The command timed out after ${seconds} s and was killed.`),
    };
  }
  if (stopped) return { status: 'interrupted', output: noted(OUTCOME_UNKNOWN) };
  return exitCode === 0
    ? { status: 'ok', output }
    : { status: 'error', output: noted(`exit code ${exitCode}`) };
}
