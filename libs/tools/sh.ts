import { z } from 'zod';
import type { Tool } from '#agent';
import type { Sandbox, Workspace } from '#sandbox';
import { commandOutcome, CommandText } from './command.js';
import { defineTool } from './define.js';

const Input = z.object({ cmd: CommandText });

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
      return commandOutcome(result, seconds);
    },
  });
}
