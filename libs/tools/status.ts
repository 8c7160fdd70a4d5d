import { createHash, randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { Tool, ToolSpec } from '#agent';
import { defineTool } from './define.js';

const RANDOM_BOUND = 1e9;

const Nothing = z.object({});
const Seed = z.object({ seed: z.union([z.string(), z.number()]).optional() });

/** What a job may know of where it runs. Nothing here names or measures the host. */
export interface JobFacts {
  tools: Pick<ToolSpec, 'name' | 'description'>[];
  confined: boolean;
  commandSeconds: number;
}

/** The commands of the text protocol. */
export function statusTools({ tools, confined, commandSeconds }: JobFacts): Tool[] {
  return [
    report('system_status', "Show this job's environment.", Nothing, () =>
      [
        `Commands: /bin/sh, ${confined ? 'in a sandbox' : 'with no sandbox'}, at most ${commandSeconds} s each`,
        `Tools: ${tools.length}`,
      ].join('\n'),
    ),
    report('time', 'Show the date and time in UTC.', Nothing, () => new Date().toISOString()),
    report('tools_status', 'List the tools.', Nothing, () =>
      tools.map(({ name, description }) => `${name}: ${description}`).join('\n'),
    ),
    report(
      'random',
      'Give an integer from -1e9 to 1e9, the same for the same seed.',
      Seed,
      ({ seed }) => {
        const digest = createHash('sha256')
          .update(String(seed ?? randomUUID()))
          .digest();
        return String((digest.readUIntBE(0, 6) % (2 * RANDOM_BOUND + 1)) - RANDOM_BOUND);
      },
    ),
  ];
}

function report<Input>(
  name: string,
  description: string,
  input: z.ZodType<Input>,
  answer: (input: Input) => string,
): Tool {
  return defineTool({
    name,
    description,
    input,
    readOnly: true,
    run: async (given) => ({ status: 'ok', output: answer(given) }),
  });
}
