import { z } from 'zod';
import { OUTCOME_UNKNOWN, type Tool, type ToolResult } from '#agent';
import type { CommandResult, Sandbox, Workspace } from '#sandbox';
import { defineTool } from './define.js';

/** Linux takes 128 KB for one argument. */
const MAX_COMMAND_BYTES = 120_000;

const Input = z.object({
  cmd: z
    .string()
    .refine((cmd) => !cmd.includes('\0'), 'must not contain NUL')
    .refine(
      (cmd) => Buffer.byteLength(cmd) <= MAX_COMMAND_BYTES,
      `must be at most ${MAX_COMMAND_BYTES} bytes; write a script with write_file and run that`,
    ),
});

export function shTool(workspace: Workspace, sandbox: Sandbox, seconds: number): Tool {
  return defineTool({
    name: 'sh',
    description: `Run a /bin/sh command in the workspace, with no input and for at most ${seconds} s. Only the workspace lasts between calls: background processes end with the command.`,
    input: Input,
    readOnly: false,
    async run({ cmd }, context) {
      const result = await sandbox.run({
        command: cmd,
        workspace: workspace.root,
        seconds,
        ...context,
      });
      return describe(result, seconds);
    },
  });
}

function describe({ exitCode, output, stopped }: CommandResult, seconds: number): ToolResult {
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
