import { type Action, type ActionAnswer, Refusal, type StandingAnswers } from '#protocol';
import type { NewEntry } from './entries.js';

type Resolution = Extract<NewEntry, { type: 'action.resolved' }>;
type Verdict = Resolution['data']['outcome'];

export interface Settlement {
  /** The answered action's entry, then one for each other open action that the answer settles. */
  entries: Resolution[];
  /** What the session remembers of the answer. */
  standing: StandingAnswers;
}

/** What an answer to one of a job's open actions settles. */
export function settleAction(action: Action, answer: ActionAnswer, open: Action[]): Settlement {
  const { decision, reason, output, error } = answer;
  const needed = action.type === 'tool' ? 'output' : 'decision';
  if (answer[needed] === undefined) {
    const message = `${needed}: is required for an action of the type ${action.type}`;
    throw new Refusal('invalid_request', message, needed);
  }
  if (action.type === 'tool') {
    const entry = resolution(action.id, 'answered', { always: false, output, failed: error });
    return { entries: [entry], standing: {} };
  }

  const isAllowed = decision === 'allow' || decision === 'allow_always';
  const always = decision === 'allow_always' || decision === 'never';
  const alike = open.filter(
    ({ id, type, name }) => id !== action.id && type === 'approval' && name === action.name,
  );
  const settle = ({ id }: Action): Resolution =>
    resolution(id, isAllowed ? 'allowed' : 'rejected', { always, reason });
  if (!always) return { entries: [settle(action)], standing: {} };
  const standing: StandingAnswers = { [action.name]: isAllowed ? 'allow' : 'deny' };
  return { entries: [action, ...alike].map(settle), standing };
}

/** The entry for an action that nobody answered in time. */
export function expiryEntry(id: string): Resolution {
  return resolution(id, 'expired', { always: false });
}

function resolution(id: string, outcome: Verdict, hidden: Resolution['private']): Resolution {
  return { type: 'action.resolved', data: { id, outcome }, private: hidden };
}
