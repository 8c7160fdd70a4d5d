import type { Client } from './client.js';
import type { Env, Process } from './process.js';
import { Stack } from './stack.js';

const AGENTS = {
  lead: { description: 'Hands work on.', tools: ['delegate', 'sh'] },
  guarded: { approvals: { sh: 'ask' }, approvers: ['other'] },
};

/** Each key's secret is its name. */
const KEYS = {
  other: {},
  narrow: { agents: ['lead'] },
  hasty: { requests_per_minute: 1 },
  full: { max_queued: 1 },
};

/** A service with the agents and the keys that the tests of MCP and A2A need. */
export async function serveAgents(
  env?: Env,
): Promise<{ stack: Stack; client: Client; process: Process }> {
  const keys = Object.entries(KEYS).map(
    ([name, key]) => [name, { ...key, secrets: [name] }] as const,
  );
  const stack = await Stack.open({ env, config: { keys: Object.fromEntries(keys) } });
  for (const [name, agent] of Object.entries(AGENTS)) stack.addAgent(name, agent);
  return { stack, ...(await stack.serve()) };
}
