import { approvalUnder } from '#agent';
import { type Agent, ConfigError, type LiveConfig } from '#config';
import { type JobRequest, Limits, Refusal } from '#protocol';
import { policyOf } from '#runtime';

/** Holds a request to its agent's file, and gives the limits that the job runs with. */
export function vetRequest(config: LiveConfig, request: JobRequest): Limits {
  const agent = findAgent(config, request.agent);
  const ceilings = new Map(Object.entries(agent.limits));
  for (const [name, value] of Object.entries(request.limits)) {
    const ceiling = ceilings.get(name) ?? Infinity;
    if (value > ceiling) throw invalid(`limits.${name}`, `the agent allows at most ${ceiling}`);
  }
  const policy = policyOf(config.settings(), agent, request.approvals);
  for (const [tool, wanted] of Object.entries(request.approvals)) {
    const rule = tool.includes('*') ? wanted : approvalUnder(policy, tool);
    if (rule !== wanted)
      throw invalid(`approvals.${tool}`, `the agent says ${rule}, which a job cannot loosen`);
  }
  return Limits.parse({ ...agent.limits, ...request.limits });
}

function findAgent(config: LiveConfig, name: string): Agent {
  let agent: Agent | undefined;
  try {
    agent = config.agent(name);
  } catch (error) {
    throw error instanceof ConfigError
      ? invalid('agent', `its file is broken: ${error.message}`)
      : error;
  }
  if (!agent) throw invalid('agent', `there is no agent ${name}. GET /v1/agents lists them`);
  return agent;
}

function invalid(field: string, why: string): Refusal {
  return new Refusal('invalid_request', `${field}: ${why}`, field);
}
