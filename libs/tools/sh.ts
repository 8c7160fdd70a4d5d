import { z } from 'zod';
import type { Tool } from '#agent';

import { commandOutcome, CommandText } from './command.js';
import { defineTool } from './define.js';
import type { Shell } from './program.js';

const Input = z.object({ cmd: CommandText });

export function shTool({ workspace, run, commandSeconds: seconds }: Shell): Tool {
  return defineTool({
    name: 'sh',
    description: `Run a /bin/sh command in the workspace, with no input and for at most ${seconds} s. Only the workspace lasts between calls: background processes end with the command.`,
    input: Input,
    readOnly: false,
    async run({ cmd }, context) {
      const result = await run({
        command: cmd,
        workspace: workspace.root,
        seconds,
        ...context,
      });
      return commandOutcome(result, seconds);
    },
  });
}
