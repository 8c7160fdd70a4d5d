import { z } from 'zod';
import { OUTCOME_UNKNOWN, type ToolResult } from '#agent';
import type { CommandResult } from '#sandbox';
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

interface Script {
  needs: keyof typeof PACKAGES;
  /** A constant. The model's words go in `args` or `input`, where they stay data. */
  script: string;
  args: string[];
  input?: string;
}

export type ScriptContext = Shell & { signal: AbortSignal };

export async function runScript(
  { workspace, run, commandSeconds: seconds, signal }: ScriptContext,
  { needs, script, args, input }: Script,
): Promise<CommandResult> {
  const guarded = `command -v ${needs} >/dev/null || exit ${NOT_FOUND}\n${script}`;
  const command = ['/bin/sh', '-c', guarded, needs, ...args];
  const result = await run({ command, input, workspace: workspace.root, seconds, signal });
  if (result.exitCode !== NOT_FOUND || result.output !== '') return result;
  throw new MissingProgramError(
    `${needs} is not installed. Tell the user that the server needs the package ${PACKAGES[needs]}.`,
  );
}
