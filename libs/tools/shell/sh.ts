import { z } from 'zod';
import { defineBuiltIn } from '../define.js';
import { commandOutcome, CommandText } from './command.js';

export const shTool = defineBuiltIn({
  name: 'sh',
  description: ({ commandSeconds }) =>
    `Run a /bin/sh command in the workspace, with no input and for at most ${commandSeconds} s. Only the workspace lasts between calls: background processes end with the command.`,
  input: z.object({ cmd: CommandText }),
  kind: 'execute',
  subject: 'cmd',
  readOnly: false,
  async run({ cmd }, { run, workspace, commandSeconds: seconds, signal, onOutput }) {
    const result = await run({
      command: cmd,
      workspace: workspace.root,
      seconds,
      signal,
      onOutput,
    });
    return commandOutcome(result, seconds);
  },
});
