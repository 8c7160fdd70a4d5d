// What a built checkout offers, read in the same way from a release and from this one.
import { join } from 'node:path';
import { PROJECT, scratchFolder } from '../support/basics.js';
import type { Client } from '../support/client.js';
import { DONE, sh } from '../support/model.js';
import { NODE, Process } from '../support/process.js';
import { Stack } from '../support/stack.js';

/** Lists of facts. A release's promises hold as long as each of its facts is still in the list. */
export const LISTS = ['commands', 'settings', 'metrics', 'sdk'] as const;

export interface Surface {
  openapi: unknown;
  lists: Record<(typeof LISTS)[number], string[]>;
}

export async function readSurface(root: string): Promise<Surface> {
  const stack = await Stack.open({ root });
  const [{ client }, commands, acpFlags, settings, sdk] = await Promise.all([
    stack.serve(),
    probe(root, 'commands'),
    probe(root, 'commands', '-acp'),
    probe(root, 'settings'),
    probe(root, 'sdk'),
  ]);
  const metrics = await listMetrics(stack, client);
  return {
    openapi: (await client.get('/openapi.json')).body,
    lists: { commands: [...commands, ...acpFlags], settings, metrics, sdk },
  };
}

async function probe(root: string, part: string, ...args: string[]): Promise<string[]> {
  const program = join(PROJECT, 'dist/test/release/probe.js');
  const command = [...NODE, program, part, scratchFolder(), ...args];
  const { code, stdout, stderr } = await new Process(command, root).outcome();
  if (code !== 0 || !stdout) throw new Error(`Could not list the ${part} of ${root}: ${stderr}`);
  return sortUnique(stdout.split('\n'));
}

/** Each metric with its type, and each label with the values that an ordinary job gives it. */
async function listMetrics(stack: Stack, client: Client): Promise<string[]> {
  const { prompt } = stack.model.play(sh('true'), DONE);
  // A job is counted just after its answer, so the second one makes sure of the first.
  for (let count = 0; count < 2; count++) await client.send('POST', '/v1/jobs?wait=80', { prompt });
  const { text } = await client.get('/metrics');
  const types = text.match(/(?<=^# TYPE )errand_.*/gm) ?? [];
  const labels = [...text.matchAll(/^(errand_\w+?)(?:_bucket|_sum|_count)?\{(.*)\}/gm)].flatMap(
    ([, name, pairs]) => (pairs?.match(/\w+="[^"]*"/g) ?? []).map((pair) => `${name}{${pair}}`),
  );
  return sortUnique([...types, ...labels.filter((label) => !label.includes('{le='))]);
}

function sortUnique(facts: string[]): string[] {
  return [...new Set(facts)].toSorted();
}
