// CSAgent's events, made from the items of a job.
import { stringifyJson } from '#base';
import { type Call, describeRouting, type EndItem, hasResult, type Item } from '#protocol';
import { type ChatResult, wordResult } from './results.js';

export type ChatEvent =
  | { type: 'step'; data: { n: number; m: number } }
  | { type: 'call'; data: { n: string; a: string } }
  | { type: 'confirm'; data: { tool: string } }
  | { type: 'result'; data: ChatResult }
  | { type: 'thought' | 'model' | 'warning' | 'done' | 'error'; data: string };

export interface Wording {
  /** The workspace's path, as results show it. */
  root: string;
  /** The error for a job that is cancelled before it starts, if the host knows why that happens. */
  neverRan?: string;
}

type ItemOfType<T> = Extract<Item, { type: T }>;

/** Returns a function that takes the items of one job, in order. */
export function createTranslator(wording: Wording): (item: Item) => ChatEvent[] {
  /** A confirmation has no id, so only the first of these has been sent. */
  let approvals: ItemOfType<'action'>[] = [];
  /** A result has no id either, so of the calls that run at once, only the first has been sent. */
  const calls = new Map<string, Call>();
  let job = '';

  function tellCall(changed: Call): ChatEvent[] {
    const events = calls.size === 0 ? [announce(changed)] : [];
    calls.set(changed.id, changed);
    for (const call of calls.values()) {
      if (!hasResult(call)) break;
      calls.delete(call.id);
      const [next] = calls.values();
      events.push({ type: 'result', data: wordResult(call, wording.root) });
      if (next) events.push(announce(next));
    }
    return events;
  }

  function confirmFirst(): ChatEvent[] {
    const [first] = approvals;
    if (!first) return [];
    const confirm: ChatEvent = { type: 'confirm', data: { tool: first.call.name } };
    // A child's call is not among this job's items, and the user has to see what is asked.
    return first.action.job === job ? [confirm] : [announce(first.call), confirm];
  }

  return (item) => {
    switch (item.type) {
      case 'start':
        job = item.job;
        return tellRouting(item);
      case 'step':
        return [{ type: 'step', data: { n: item.step, m: item.max } }];
      case 'reply':
        return tellReply(item);
      case 'call':
        return tellCall(item.call);
      case 'action':
        if (item.action.type !== 'approval') return [];
        approvals.push(item);
        return approvals.length === 1 ? confirmFirst() : [];
      case 'settled': {
        const wasSent = approvals[0]?.action.id === item.actionId;
        approvals = approvals.filter(({ action }) => action.id !== item.actionId);
        return wasSent ? confirmFirst() : [];
      }
      case 'warning':
        return [{ type: 'warning', data: item.message }];
      case 'end':
        return [tellEnd(item, wording)];
      default:
        return [];
    }
  };
}

/** One event on the wire. It is pure ASCII, so a client may decode it with any charset. */
export function toFrame(id: number, { type, data }: ChatEvent): string {
  const json = JSON.stringify({ id, type, data }).replace(
    /[^ -~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}`,
  );
  return `data: ${json}\n\n`;
}

function tellRouting(start: ItemOfType<'start'>): ChatEvent[] {
  const data = describeRouting(start);
  return data ? [{ type: 'thought', data }] : [];
}

function tellReply({ text, model, requested }: ItemOfType<'reply'>): ChatEvent[] {
  if (text.trim() === '') return [];
  const isSame = model.toLowerCase() === requested.toLowerCase();
  return [
    { type: 'thought', data: text },
    { type: 'model', data: isSame ? requested : `${requested} (served: ${model})` },
  ];
}

function announce(call: Call): ChatEvent {
  return { type: 'call', data: { n: call.name, a: stringifyJson(call.arguments, undefined, 2) } };
}

function tellEnd({ job, truncated }: EndItem, { neverRan }: Wording): ChatEvent {
  if (job.status === 'completed') {
    return { type: 'done', data: truncated ? 'Assistant finished.' : 'Task complete.' };
  }
  if (job.error) return { type: 'error', data: wordError(job.error, job.steps) };
  return { type: 'error', data: (job.started_at === null && neverRan) || 'The run was cancelled.' };
}

function wordError({ code, message }: { code: string; message: string }, steps: number): string {
  if (code === 'step_limit') return `Reached maximum of ${steps} steps without completing.`;
  if (code !== 'model_error') return message;
  if (message.startsWith('The model gave an empty reply')) return 'Empty response from API.';
  return `API error: ${message.replace(/^The model server answered (?=\d+:)/, 'API ')}`;
}
