import { randomId } from '#base';
import type { Action, Approval, Approvals, Policy, ToolCall, ToolFault } from '#protocol';
import { RESULT_TOOL } from './conclusion.js';
import { type OpenCall, type RunState, startOf } from './fold.js';
import type { Halt, Run, ToolResult } from './types.js';
import { matchesWildcard } from './wildcard.js';

const STRICTNESS: Record<Approval, number> = { allow: 0, ask: 1, deny: 2 };

/**
 * The most exact pattern wins, and of two equally exact ones the stricter. A rule that forbids also
 * holds in another letter case, so that `Sh: deny` is not silently no rule.
 */
export function ruleFor(rules: Approvals, tool: string): Approval | undefined {
  const covers = ([pattern, rule]: [string, Approval]): boolean =>
    rule === 'allow'
      ? matchesWildcard(pattern, tool)
      : matchesWildcard(pattern.toLowerCase(), tool.toLowerCase());
  const exactness = (pattern: string): number =>
    pattern === tool ? Number.MAX_SAFE_INTEGER : pattern.replaceAll('*', '').length;
  const [best] = Object.entries(rules)
    .filter(covers)
    .toSorted(([a, x], [b, y]) => exactness(b) - exactness(a) || STRICTNESS[y] - STRICTNESS[x]);
  return best?.[1];
}

export function approvalUnder({ agent, job, defaults }: Policy, tool: string): Approval {
  const floor = ruleFor(agent, tool);
  const wanted = ruleFor(job, tool) ?? floor ?? ruleFor(defaults, tool) ?? 'allow';
  return floor && STRICTNESS[floor] > STRICTNESS[wanted] ? floor : wanted;
}

function approvalFor(state: RunState, tool: string): Approval {
  const { inherited = [], ...own } = startOf(state);
  const rules = [own, ...inherited].map(({ policy, standing }): Approval => {
    const rule = approvalUnder(policy, tool);
    const answers = new Set([standing[tool], own.standing[tool]]);
    if (answers.has('deny')) return 'deny';
    return rule === 'ask' && answers.has('allow') ? 'allow' : rule;
  });
  return rules.reduce((a, b) => (STRICTNESS[b] > STRICTNESS[a] ? b : a));
}

function mustAsk({ log, tools }: Run, { call, action, defect }: OpenCall): boolean {
  const tool = tools().find(({ name }) => name === call.name);
  // Whoever runs a tool, or gets its result, need not be asked about it.
  if (!tool || tool.remote === 'caller' || tool.name === RESULT_TOOL) return false;
  return !action && defect === undefined && approvalFor(log.state, call.name) === 'ask';
}

export function isCleared(run: Run, open: OpenCall): boolean {
  return !mustAsk(run, open) && denialOf(run.log.state, open) === undefined;
}

/**
 * If `next` needs an answer, asks for it and for every later call of the reply that needs one,
 * so that the caller can judge them together.
 */
export function requestApprovals(run: Run, next: OpenCall): Halt | undefined {
  const { state } = run.log;
  if (mustAsk(run, next)) {
    for (const { call } of state.openCalls.filter((open) => mustAsk(run, open))) {
      requireAction(run, 'approval', call);
    }
  }
  return next.action && !next.action.outcome ? waitingOn(state, next.action.id) : undefined;
}

export function requireAction({ log, limits }: Run, type: Action['type'], call: ToolCall): void {
  log.append({
    type: 'action.required',
    data: {
      id: `act_${randomId(20)}`,
      type,
      call_id: call.id,
      name: call.name,
      arguments: call.arguments,
      expires_at: new Date(Date.now() + limits.action_seconds * 1000).toISOString(),
    },
  });
}

/** `blockedOn` is an action or a child job. */
export function waitingOn({ openCalls }: RunState, blockedOn: string): Halt {
  const actions = openCalls.flatMap(({ action }) => (action && !action.outcome ? action.id : []));
  return { status: 'waiting', actions, blockedOn };
}

/** What to tell the model if the call may not run. */
export function denialOf(state: RunState, { call, action }: OpenCall): ToolResult | undefined {
  const deny = (fault: ToolFault, why: string): ToolResult => ({
    status: 'denied',
    output: `This call was not run: ${why}`,
    details: { fault },
  });
  if (!action) {
    const denied = call.name !== RESULT_TOOL && approvalFor(state, call.name) === 'deny';
    return denied ? deny('not_allowed', `${call.name} is not allowed here.`) : undefined;
  }
  if (action.outcome === 'allowed') return undefined;
  if (action.outcome === 'expired') return deny('expired', 'nobody approved it in time.');
  return deny(
    'rejected',
    `the user refused it.${action.reason ? ` Reason: ${action.reason}` : ''}`,
  );
}
