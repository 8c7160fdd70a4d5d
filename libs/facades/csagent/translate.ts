import type { Action, EventData, Job, JobEvent, ToolCall } from '#protocol';
import type { ChatEvent } from './events.js';
import { resultOf } from './results.js';

/** What the translation has to remember of a job's earlier events. */
export interface Progress {
  /** The model that routing chose. */
  asked: string;
  /** The last reply's calls that have no result yet, in order. */
  calls: ToolCall[];
  /** The `call` event of the first of them has been sent. */
  announced: boolean;
  actions: Action[];
  /** The action whose `confirm` has been sent, until it is settled. */
  pending?: string;
  /** The user refused these actions. */
  declined: string[];
  /** The last reply was cut off. */
  truncated: boolean;
}

export const NOT_STARTED: Progress = {
  asked: '',
  calls: [],
  announced: false,
  actions: [],
  declined: [],
  truncated: false,
};

/** How routing's reason begins when the code model stands in for the chat model. */
const STANDS_IN = /^(chat model '|modèle de conversation «)/;

/** CSAgent's events for one of a job's. `root` is the workspace's path as results show it. */
export function translate(
  progress: Progress,
  event: JobEvent,
  root: string,
): [Progress, ChatEvent[]] {
  switch (event.type) {
    case 'job.started':
      return [{ ...progress, asked: event.data.model }, routingNotice(event.data)];
    case 'step.started':
      return [
        { ...NOT_STARTED, asked: progress.asked },
        [{ type: 'step', data: { n: event.data.step, m: event.data.max } }],
      ];
    case 'model.replied':
      return [{ ...progress, calls: event.data.tool_calls }, thought(progress.asked, event.data)];
    case 'action.required':
      return [{ ...progress, actions: [...progress.actions, event.data] }, []];
    case 'job.waiting':
      return confirm(progress);
    case 'action.resolved':
      return [settle(progress, event.data), []];
    case 'tool.started':
      return [{ ...progress, announced: true }, announce(progress)];
    case 'tool.ended':
      return conclude(progress, event.data, root);
    case 'warning':
      return [
        { ...progress, truncated: progress.truncated || event.data.code === 'reply_truncated' },
        [{ type: 'warning', data: event.data.message }],
      ];
    case 'job.completed':
      return [
        progress,
        [{ type: 'done', data: progress.truncated ? 'Assistant finished.' : 'Task complete.' }],
      ];
    case 'job.failed':
    case 'job.cancelled':
      return [progress, [{ type: 'error', data: failureText(event.data) }]];
    default:
      return [progress, []];
  }
}

/** The action that a reader of these events has been asked to confirm, if it is still open. */
export async function pendingAction(
  events: AsyncIterable<JobEvent> | Iterable<JobEvent>,
): Promise<string | undefined> {
  let progress = NOT_STARTED;
  for await (const event of events) [progress] = translate(progress, event, '/');
  return progress.pending;
}

function routingNotice({ model, profile, reason }: EventData<'job.started'>): ChatEvent[] {
  const isTold = profile === 'chat' || (profile === 'code' && STANDS_IN.test(reason));
  return isTold ? [{ type: 'thought', data: `[model: ${model} (${profile}: ${reason})]` }] : [];
}

function thought(asked: string, { text, model }: EventData<'model.replied'>): ChatEvent[] {
  if (text.trim() === '') return [];
  const isAsked = model.toLowerCase() === asked.toLowerCase();
  return [
    { type: 'thought', data: text },
    { type: 'model', data: isAsked ? asked : `${asked} (served: ${model})` },
  ];
}

function announce({ calls: [call], announced }: Progress): ChatEvent[] {
  if (!call || announced) return [];
  return [{ type: 'call', data: { n: call.name, a: JSON.stringify(call.arguments, null, 2) } }];
}

function nextAction({ calls, actions }: Progress): Action | undefined {
  return actions.find(({ type, call_id }) => type === 'approval' && call_id === calls[0]?.id);
}

/** A job asks for all the approvals of a reply at once. CSAgent asks for each in its turn. */
function confirm(progress: Progress): [Progress, ChatEvent[]] {
  const action = nextAction(progress);
  if (!action || action.id === progress.pending) return [progress, []];
  return [
    { ...progress, announced: true, pending: action.id },
    [...announce(progress), { type: 'confirm', data: { tool: action.name } }],
  ];
}

function settle(progress: Progress, { id, outcome }: EventData<'action.resolved'>): Progress {
  return {
    ...progress,
    pending: progress.pending === id ? undefined : progress.pending,
    declined: outcome === 'rejected' ? [...progress.declined, id] : progress.declined,
  };
}

function conclude(
  progress: Progress,
  ended: EventData<'tool.ended'>,
  root: string,
): [Progress, ChatEvent[]] {
  const [call, ...calls] = progress.calls;
  const action = nextAction(progress);
  const data =
    action && progress.declined.includes(action.id)
      ? { r: 'Tool call declined by user.', e: false }
      : resultOf(ended, call?.arguments ?? {}, root);
  return [
    { ...progress, calls, announced: false, pending: undefined },
    [...announce(progress), { type: 'result', data }],
  ];
}

function failureText({ error, steps }: Job): string {
  if (!error) return 'The run was cancelled.';
  if (error.code === 'step_limit') return `Reached maximum of ${steps} steps without completing.`;
  if (error.code !== 'model_error') return error.message;
  if (error.message.startsWith('The model gave an empty reply')) return 'Empty response from API.';
  return `API error: ${error.message.replace(/^The model server answered (?=\d+:)/, 'API ')}`;
}
