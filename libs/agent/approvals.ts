import type { Approval, Approvals } from '#protocol';
import type { Policy } from './entries.js';
import { type OpenCall, type RunState, startOf } from './fold.js';
import { randomId } from './random-id.js';
import type { Halt, Run } from './types.js';
import { matchesWildcard } from './wildcard.js';

const STRICTNESS: Record<Approval, number> = { allow: 0, ask: 1, deny: 2 };

/** The most exact pattern wins, and of two equally exact ones the stricter. */
function ruleFor(rules: Approvals, tool: string): Approval | undefined {
  const exactness = (pattern: string): number =>
    pattern === tool ? Number.MAX_SAFE_INTEGER : pattern.replaceAll('*', '').length;
  const [best] = Object.entries(rules)
    .filter(([pattern]) => matchesWildcard(pattern, tool))
    .toSorted(([a, x], [b, y]) => exactness(b) - exactness(a) || STRICTNESS[y] - STRICTNESS[x]);
  return best?.[1];
}

export function approvalUnder({ agent, job, defaults }: Policy, tool: string): Approval {
  const floor = ruleFor(agent, tool);
  const wanted = ruleFor(job, tool) ?? floor ?? ruleFor(defaults, tool) ?? 'allow';
  return floor && STRICTNESS[floor] > STRICTNESS[wanted] ? floor : wanted;
}

function approvalFor(state: RunState, tool: string): Approval {
  const { policy, standing } = startOf(state);
  const rule = approvalUnder(policy, tool);
  if (standing[tool] === 'deny') return 'deny';
  return rule === 'ask' && standing[tool] === 'allow' ? 'allow' : rule;
}

/**
 * If `next` needs an answer, asks for it and for every later call of the reply that needs one,
 * so that the caller can judge them together.
 */
export function requestApprovals({ log, limits, tools }: Run, next: OpenCall): Halt | undefined {
  const mustAsk = ({ call, action, defect }: OpenCall): boolean =>
    !action &&
    defect === undefined &&
    tools().some(({ name }) => name === call.name) &&
    approvalFor(log.state, call.name) === 'ask';

  if (mustAsk(next)) {
    const expiresAt = new Date(Date.now() + limits.action_seconds * 1000).toISOString();
    for (const { call } of log.state.openCalls.filter(mustAsk)) {
      log.append({
        type: 'action.required',
        data: {
          id: `act_${randomId(20)}`,
          type: 'approval',
          call_id: call.id,
          name: call.name,
          arguments: call.arguments,
          expires_at: expiresAt,
        },
      });
    }
  }
  if (!next.action || next.action.outcome) return undefined;
  const actions = log.state.openCalls.flatMap(({ action }) =>
    action && !action.outcome ? [action.id] : [],
  );
  return { status: 'waiting', actions, blockedOn: next.action.id };
}

/** What to tell the model if the call may not run. */
export function denialOf(state: RunState, { call, action }: OpenCall): string | undefined {
  if (!action) {
    const denied = approvalFor(state, call.name) === 'deny';
    return denied ? `This call was not run: ${call.name} is not allowed here.` : undefined;
  }
  if (action.outcome === 'allowed') return undefined;
  if (action.outcome === 'expired') return 'This call was not run: nobody approved it in time.';
  return `This call was not run: the user refused it.${action.reason ? ` Reason: ${action.reason}` : ''}`;
}
