import { z } from 'zod';
import { Hash } from './scripts.js';
import type { Store } from './store.js';

const NEEDED = [
  { name: 'appendonly', value: 'yes', risk: 'a restart of Redis loses jobs' },
  {
    name: 'appendfsync',
    value: 'always',
    risk: 'a power cut loses the last events and can repeat a tool call',
  },
  {
    name: 'no-appendfsync-on-rewrite',
    value: 'no',
    risk: 'a power cut during a rewrite loses events',
  },
  {
    name: 'maxmemory-policy',
    value: 'noeviction',
    risk: 'Redis can drop jobs and locks when it is full',
  },
];

const Config = z.union([Hash, z.record(z.string(), z.string())]);

/** One sentence for each Redis setting that breaks a promise. */
export async function durabilityWarnings({ redis }: Store): Promise<string[]> {
  try {
    const found = await Promise.all(
      NEEDED.map(async (needed) => ({
        ...needed,
        actual: Config.parse(await redis.config('GET', needed.name))[needed.name],
      })),
    );
    return found
      .filter(({ actual, value }) => actual !== undefined && actual !== value)
      .map(
        ({ name, actual, value, risk }) =>
          `Redis has ${name} ${actual}, so ${risk}. Set ${name} ${value}.`,
      );
  } catch {
    // Hosted Redis often forbids CONFIG.
    const needs = NEEDED.map(({ name, value }) => `${name} ${value}`).join(', ');
    return [`Redis did not show its settings. errand needs: ${needs}.`];
  }
}
