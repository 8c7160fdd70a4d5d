import { oneLine } from '#base';
import type { Action, ChildAction } from './actions.js';
import type { LabelledCall, ToolCall, ToolDetails, ToolKind, ToolStatus } from './calls.js';
import type { EventData, JobEvent } from './events.js';
import type { Job } from './job.js';
import type { CheckResult } from './work.js';

const SUBJECT_CHARS = 200;

export interface Call extends ToolCall {
  kind: ToolKind;
  /** Its command, path or query, on one short line. */
  subject: string;
  status: 'pending' | 'running' | ToolStatus;
  /** Empty until the call has ended, as `details` is. */
  output: string;
  details: ToolDetails;
}

/** Something to show of a job. Every front end renders these, and none reads events itself. */
export type Item =
  | ({ type: 'start'; job: string } & EventData<'job.started'>)
  | { type: 'step'; step: number; max: number }
  /** A piece of the reply that is being written. */
  | { type: 'text' | 'reasoning'; text: string }
  /** The model is asked again, so the last `characters` of text no longer stand. */
  | { type: 'retraction'; characters: number; reason: string }
  /** The whole reply. `model` is the name that the server gave, and `requested` the job's own. */
  | { type: 'reply'; text: string; model: string; requested: string }
  /** A call has a new status. `isNew` marks its first item, whatever the status is by then. */
  | { type: 'call'; call: Call; isNew: boolean }
  | { type: 'output'; callId: string; text: string }
  /** An action whose turn has come. It is answered at `action.job`, which may be a child. */
  | { type: 'action'; action: ChildAction; call: Call }
  | { type: 'settled'; actionId: string }
  | ({ type: 'setup' | 'check' } & CheckResult)
  | { type: 'warning'; code: string; message: string }
  | EndItem;

export interface EndItem {
  type: 'end';
  job: Job;
  /** The last reply was cut off at the model's output limit. */
  truncated: boolean;
}

/** What the fold remembers of a job's earlier events. */
export interface Transcript {
  model: string;
  /** The length of the text that has streamed since the last whole reply. */
  streamed: number;
  truncated: boolean;
  /** The last reply's calls that have no result yet, in order. */
  calls: { call: Call; isShown: boolean }[];
  /** Open approvals that wait for the calls before their own. */
  held: ChildAction[];
  /** Open actions that have had their item, oldest first. */
  asked: ChildAction[];
}

export const EMPTY_TRANSCRIPT: Transcript = {
  model: '',
  streamed: 0,
  truncated: false,
  calls: [],
  held: [],
  asked: [],
};

type Folded = [Transcript, Item[]];

/** The transcript after one more event, and the items that the event adds. */
export function foldEvent(transcript: Transcript, { type, data, job }: JobEvent): Folded {
  switch (type) {
    case 'job.started':
      return [{ ...transcript, model: data.model }, [{ ...data, type: 'start', job }]];
    case 'step.started':
      return [{ ...transcript, truncated: false }, [{ ...data, type: 'step' }]];
    case 'text.delta': {
      const streamed = transcript.streamed + data.text.length;
      return [{ ...transcript, streamed }, [{ type: 'text', text: data.text }]];
    }
    case 'reasoning.delta':
      return [transcript, [{ type: 'reasoning', text: data.text }]];
    case 'step.reset':
      return [
        { ...transcript, streamed: 0 },
        [{ type: 'retraction', characters: transcript.streamed, reason: data.reason }],
      ];
    case 'model.replied': {
      const calls = data.tool_calls.map((call) => ({ call: pendingCall(call), isShown: false }));
      return [
        { ...transcript, streamed: 0, calls },
        [{ type: 'reply', text: data.text, model: data.model, requested: transcript.model }],
      ];
    }
    case 'tool.started':
      return showCall(transcript, data, { status: 'running' });
    case 'tool.output':
      return [transcript, [{ type: 'output', callId: data.call_id, text: data.text }]];
    case 'tool.ended':
      return endCall(transcript, data, job);
    case 'action.required':
      return askNext({ ...transcript, held: [...transcript.held, { ...data, job }] });
    case 'job.waiting':
      return askNext(transcript);
    case 'child_action.required': {
      // Models number their calls alike in every job, so a child's id could be one of this job's.
      const call = pendingCall({ ...callIn(data), id: `${data.job}/${data.call_id}` });
      return [
        { ...transcript, asked: [...transcript.asked, data] },
        [{ type: 'action', action: data, call }],
      ];
    }
    case 'action.resolved':
    case 'child_action.resolved':
      return settle(transcript, data.id);
    case 'setup.ended':
    case 'check.ended':
      return [transcript, [{ ...data, type: type === 'setup.ended' ? 'setup' : 'check' }]];
    case 'warning': {
      const truncated = transcript.truncated || data.code === 'reply_truncated';
      return [{ ...transcript, truncated }, [{ ...data, type: 'warning' }]];
    }
    case 'job.completed':
    case 'job.failed':
    case 'job.cancelled':
      return [EMPTY_TRANSCRIPT, [{ type: 'end', job: data, truncated: transcript.truncated }]];
    default:
      return [transcript, []];
  }
}

/** The items of a job, given its events from the first. */
export async function* readItems(
  events: AsyncIterable<JobEvent> | Iterable<JobEvent>,
): AsyncGenerator<Item, void> {
  let transcript = EMPTY_TRANSCRIPT;
  for await (const event of events) {
    const [next, items] = foldEvent(transcript, event);
    transcript = next;
    yield* items;
  }
}

/** What the fold holds after a job's events from the first. */
export async function readTranscript(events: AsyncIterable<JobEvent>): Promise<Transcript> {
  let transcript = EMPTY_TRANSCRIPT;
  for await (const event of events) [transcript] = foldEvent(transcript, event);
  return transcript;
}

export function hasResult({ status }: Call): boolean {
  return status !== 'pending' && status !== 'running';
}

/** How a call is named to a person, such as `sh: ls`. */
export function callTitle({ name, subject }: Call): string {
  return oneLine(subject ? `${name}: ${subject}` : name, SUBJECT_CHARS);
}

type CallReference = Pick<Action, 'call_id' | 'name'> & Partial<Pick<Action, 'arguments'>>;

function callIn({ call_id: id, name, arguments: input = {} }: CallReference): ToolCall {
  return { id, name, arguments: input };
}

function pendingCall({ kind = 'other', subject, ...call }: LabelledCall): Call {
  const hasArguments = Object.keys(call.arguments).length > 0;
  return {
    ...call,
    kind,
    subject:
      subject ?? (hasArguments ? oneLine(JSON.stringify(call.arguments), SUBJECT_CHARS) : ''),
    status: 'pending',
    output: '',
    details: {},
  };
}

function findCall({ calls }: Transcript, reference: CallReference): Transcript['calls'][number] {
  const known = calls.find(({ call }) => call.id === reference.call_id);
  return known ?? { call: pendingCall(callIn(reference)), isShown: false };
}

function showCall(transcript: Transcript, reference: CallReference, change: Partial<Call>): Folded {
  const before = findCall(transcript, reference);
  const call = { ...before.call, ...change };
  const calls = transcript.calls.map((open) => (open === before ? { call, isShown: true } : open));
  return [{ ...transcript, calls }, [{ type: 'call', call, isNew: !before.isShown }]];
}

function endCall(transcript: Transcript, ended: EventData<'tool.ended'>, job: string): Folded {
  const { call_id: id, status, output, details = {} } = ended;
  // A job that is stopped ends its calls without resolving their actions.
  const own = [...transcript.held, ...transcript.asked].find(
    (action) => action.job === job && action.call_id === id,
  );
  const [settled, withdrawn]: Folded = own ? settle(transcript, own.id) : [transcript, []];
  const [, shown] = showCall(settled, ended, { status, output, details });
  const rest = { ...settled, calls: settled.calls.filter(({ call }) => call.id !== id) };
  // An interrupted job may be ending. If it goes on and needs an answer, `job.waiting` says so.
  const [next, asked]: Folded = status === 'interrupted' ? [rest, []] : askNext(rest);
  return [next, [...withdrawn, ...shown, ...asked]];
}

/**
 * A job requires all the approvals of a reply at once. A person is asked about each when the calls
 * before it have ended, because what they did can change the answer.
 */
function askNext(transcript: Transcript): Folded {
  const isBehindAnother = ({ call_id }: Action): boolean =>
    transcript.calls.findIndex(({ call }) => call.id === call_id) > 0;
  const action = transcript.held.find((held) => held.type === 'tool' || !isBehindAnother(held));
  if (!action) return [transcript, []];
  const { call, isShown } = findCall(transcript, action);
  const [shown, items]: Folded = isShown ? [transcript, []] : showCall(transcript, action, {});
  const held = transcript.held.filter((other) => other !== action);
  return [
    { ...shown, held, asked: [...transcript.asked, action] },
    [...items, { type: 'action', action, call }],
  ];
}

function settle(transcript: Transcript, actionId: string): Folded {
  const isOther = ({ id }: Action): boolean => id !== actionId;
  const wasAsked = !transcript.asked.every(isOther);
  return [
    {
      ...transcript,
      held: transcript.held.filter(isOther),
      asked: transcript.asked.filter(isOther),
    },
    wasAsked ? [{ type: 'settled', actionId }] : [],
  ];
}
