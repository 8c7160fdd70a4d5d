import { createHash, randomUUID } from 'node:crypto';
import { z } from 'zod';
import { hasBash, IS_WINDOWS } from '#sandbox';
import { type BuiltIn, defineBuiltIn, type Outcome, type ToolHost } from '../define.js';
import { Listing } from '../listing.js';

const MAX_MODELS = 500;
const RANDOM_BOUND = 1e9;

const Nothing = z.object({});
const Seed = z.object({ seed: z.union([z.string(), z.number()]).optional() });

export const listModelsTool = defineBuiltIn({
  name: 'list_models',
  description: 'List the available language models (LLMs).',
  input: Nothing,
  readOnly: true,
  async run(_, { listModels, signal }) {
    const listing = new Listing(MAX_MODELS);
    for (const model of await listModels(signal)) if (!listing.add(JSON.stringify(model))) break;
    return { output: listing.text('(no models)'), truncated: listing.truncated };
  },
});

/** The commands of the text protocol. None of them names or measures the server's machine. */
export const statusTools = [
  report('system_status', "Show this job's environment.", Nothing, (_, host) =>
    [
      `Commands: ${nameShell()}, ${host.confined ? 'in a sandbox' : 'with no sandbox'}, ${host.commandSeconds} s each by default`,
      `Tools: ${host.coreTools.length}`,
    ].join('\n'),
  ),
  report('time', 'Show the date and time in UTC.', Nothing, () => new Date().toISOString()),
  report('tools_status', 'List the tools.', Nothing, (_, { coreTools }) =>
    coreTools.map(({ name, description }) => `${name}: ${description}`).join('\n'),
  ),
  report('random', 'Give an integer from -1e9 to 1e9, the same for the same seed.', Seed, random),
];

function nameShell(): string {
  if (IS_WINDOWS) return 'cmd.exe';
  return hasBash() ? 'bash' : '/bin/sh';
}

function random({ seed = randomUUID() }: z.infer<typeof Seed>): string {
  const digest = createHash('sha256').update(String(seed)).digest();
  return String((digest.readUIntBE(0, 6) % (2 * RANDOM_BOUND + 1)) - RANDOM_BOUND);
}

function report<Input>(
  name: string,
  description: string,
  input: z.ZodType<Input>,
  answer: (input: Input, host: ToolHost) => string,
): BuiltIn {
  const run = async (given: Input, host: ToolHost): Promise<Outcome> => ({
    output: answer(given, host),
  });
  return defineBuiltIn({ name, description, input, readOnly: true, run });
}
