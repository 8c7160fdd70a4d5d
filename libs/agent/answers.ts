import {
  type Action,
  type ActionAnswer,
  listAnsweredRules,
  Refusal,
  type StandingAnswers,
} from '#protocol';
import type { NewEntry } from './entries.js';

type Resolution = Extract<NewEntry, { type: 'action.resolved' }>;

export interface Settlement {
  /** The answered action's entry, then one for each other open action that the answer settles. */
  entries: Resolution[];
  /** What the session remembers of the answer. */
  standing: StandingAnswers;
}

/** What an answer to one of a job's open actions settles. `by` is the key that gives it. */
export function settleAction(
  action: Action,
  answer: ActionAnswer,
  open: Action[],
  by: string,
): Settlement {
  const { decision, reason, output, error, answer_id } = answer;
  const source = { by, ...(answer_id !== undefined && { answer_id }) };
  const needed = action.type === 'tool' ? 'output' : 'decision';
  if (answer[needed] === undefined) {
    const message = `${needed}: is required for an action of the type ${action.type}`;
    throw new Refusal('invalid_request', message, needed);
  }
  if (action.type === 'tool') {
    const entry = resolution(
      { id: action.id, outcome: 'answered', ...source },
      { always: false, output, failed: error },
    );
    return { entries: [entry], standing: {} };
  }

  const isAllowed = decision === 'allow' || decision === 'allow_always';
  const always = decision === 'allow_always' || decision === 'never';
  const outcome = isAllowed ? 'allowed' : 'rejected';
  const standing = always ? toStanding(action, isAllowed ? 'allow' : 'deny') : {};
  const isAnswered = (rule: string): boolean => Object.hasOwn(standing, rule);
  function isCovered({ id, type, name, rules = [name] }: Action): boolean {
    if (id === action.id || type !== 'approval') return false;
    return isAllowed
      ? rules.length > 0 && rules.every(isAnswered)
      : [name, ...rules].some(isAnswered);
  }
  // The other actions may have further rules, for which the answer does not stand.
  const alike = open
    .filter(isCovered)
    .map(({ id }) => resolution({ id, outcome, ...source }, { always: false, reason }));
  return {
    entries: [resolution({ id: action.id, outcome, ...source }, { always, reason }), ...alike],
    standing,
  };
}

/** What a session remembers of an `allow_always` or a `never`. */
export function toStanding(
  action: Pick<Action, 'name' | 'rules'>,
  answer: StandingAnswers[string],
): StandingAnswers {
  return Object.fromEntries(listAnsweredRules(action).map((rule) => [rule, answer]));
}

/** The entry for an action that nobody answered in time. */
export function expiryEntry(id: string): Resolution {
  return resolution({ id, outcome: 'expired' }, { always: false });
}

function resolution(data: Resolution['data'], hidden: Resolution['private']): Resolution {
  return { type: 'action.resolved', data, private: hidden };
}
