import { approvalUnder, matchesWildcard, namesBinding, type RunState } from '#agent';
import { type Agent, ConfigError, type LiveConfig, type Settings } from '#config';
import { resolveModel, listFallbacks } from '#models';
import type {
  AgentInfo,
  Approval,
  Approvals,
  Grant,
  JobInput,
  Policy,
  StandingAnswers,
} from '#protocol';
import { mcpApprovals } from '#tools';

/** The agents that a key may use. */
export function usableAgents(config: LiveConfig, key: { agents?: string[] }): Agent[] {
  return config.agents().filter(({ name }) => key.agents?.includes(name) ?? true);
}

export function listAgents(config: LiveConfig, key: { agents?: string[] }): AgentInfo[] {
  return usableAgents(config, key).map(({ name, description = null, model = null }) => ({
    name,
    description,
    model,
  }));
}

/** The agent of a job, cut down to what each job above it could do. */
export function findJobAgent(config: LiveConfig, input: JobInput): Agent {
  const { ancestors, isolatesSessions } = input.grant;
  const find = (wanted: string): Agent => {
    const agent = config.agent(wanted);
    if (!agent) throw new ConfigError(`The agent ${wanted} no longer exists.`);
    return agent;
  };
  const own = find(input.agent);
  if (!ancestors[0]) return isolatesSessions ? { ...own, recall: 'session' } : own;
  const { env, plain_env } = find(ancestors[0].agent);
  const inherit = (hosts: string[]): string[] =>
    hosts.filter((host) => ancestors.every(({ network }) => network.includes(host)));
  return {
    ...own,
    env,
    plain_env,
    network: inherit(own.network),
    // A set-up may run files that the parent's model wrote, so it gets nothing that this model lacks.
    setup: own.setup && { ...own.setup, env: {} },
    setup_network: inherit(own.setup_network),
    recall: ancestors.every(({ recall }) => recall === 'key') ? own.recall : 'session',
  };
}

/** The patterns of the tools that a job may call. A job that has started keeps those it began with. */
export function usableTools(agent: Agent, { start }: RunState): string[] {
  return start?.usable ?? agent.tools ?? ['*'];
}

/** Whether a job, and every job above it, may call a tool. */
export function mayUse(usable: string[], grant: Pick<Grant, 'ancestors'>, tool: string): boolean {
  return [usable, ...grant.ancestors.map((rights) => rights.usable)].every((patterns) =>
    namesBinding(tool).every((name) => patterns.some((pattern) => matchesWildcard(pattern, name))),
  );
}

/** Whether some name that starts with `prefix` can match the pattern. */
export function mayMatch(pattern: string, prefix: string): boolean {
  const [head = '', ...rest] = pattern.split('*');
  return head.startsWith(prefix) || (rest.length > 0 && prefix.startsWith(head));
}

/** Gathers a job's approval rules. With `yolo`, only the job's own rules still ask. */
export function buildPolicy({ mcp }: Settings, agent: Agent, job: Approvals): Policy {
  const ease = (rule: Approval): Approval => (agent.yolo && rule === 'ask' ? 'allow' : rule);
  const eased = (rules: Approvals): Approvals =>
    Object.fromEntries(Object.entries(rules).map(([name, rule]) => [name, ease(rule)]));
  return { agent: eased(agent.approvals), job, defaults: eased(mcpApprovals(mcp)) };
}

/** Puts several keys' standing answers together. Where they differ, the refusal holds. */
export function mergeStanding(all: StandingAnswers[]): StandingAnswers {
  const answers = all.flatMap((standing) => Object.entries(standing));
  return Object.fromEntries([...answers, ...answers.filter(([, answer]) => answer === 'deny')]);
}

/** Whether today's defaults are stricter on a tool than those that the job started with. */
export function hasTightened(state: RunState, defaults: Approvals, tool: string): boolean {
  if (!state.start) return false;
  const pinned = approvalUnder(state.start.policy, tool);
  const today = approvalUnder({ ...state.start.policy, defaults }, tool);
  return today !== pinned && (pinned === 'allow' || today === 'deny');
}

/** The model, or one of its fallbacks, whose cost could not be counted. */
export function findUnpriced(settings: Settings, model: string): string | undefined {
  return [model, ...listFallbacks(settings, model)].find(
    (name) => !resolveModel(settings, name).price,
  );
}
