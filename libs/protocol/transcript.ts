import { oneLine, stringifyJson } from '#base';
import type { Action, ChildAction } from './actions.js';
import type { LabelledCall, ToolCall, ToolDetails, ToolKind, ToolStatus } from './calls.js';
import type { EventData, JobEvent } from './events.js';
import type { Job, JobMessage } from './job.js';
import type { Usage } from './usage.js';
import type { CheckResult } from './work.js';

const SUBJECT_CHARS = 200;

/** An older errand's events have no `kind`. A reader that refuses `execute` has to see one. */
const KINDS_BY_NAME: [ToolKind, RegExp][] = [
  ['execute', /^(sh$|git_)/],
  ['edit', /^(write_file|edit_file|copy_file|zip|unzip|save_attachment)$/],
  ['move', /^move_file$/],
  ['delete', /^delete_file$/],
  ['search', /^(search_files|web_search|find_tools)$/],
  ['fetch', /^(fetch_url|http_request)$/],
  ['read', /^(read_(file|json|msg)|list_dir|tree)$/],
];

/** Routing's reason begins so when the code model stands in for the chat model. */
const STANDS_IN = /^(chat model '|modèle de conversation «)/;

export interface Call extends ToolCall {
  kind: ToolKind;
  /** Its command, path or query, on one short line. */
  subject: string;
  status: 'pending' | 'running' | ToolStatus;
  /** Empty until the call has ended, as `details` is. */
  output: string;
  details: ToolDetails;
  /** How long the tool ran, once it has ended. */
  durationMs?: number;
}

/** Something to show of a job. Every front end renders these, and none reads events itself. */
export type Item =
  | ({ type: 'start'; job: string } & EventData<'job.started'>)
  /** The job waits for a worker, an answer or its model. */
  | { type: 'wait' }
  /** A worker goes on with the job, after a wait or in place of one that was lost. */
  | ({ type: 'resumption' } & EventData<'job.resumed'>)
  /** Someone has sent the job a message. It may come in the middle of a reply or a call. */
  | ({ type: 'message' } & JobMessage)
  /** The oldest messages that were waiting join the conversation here. */
  | { type: 'delivery'; messages: number }
  | { type: 'step'; step: number; max: number }
  /** A piece of the reply that is being written. */
  | { type: 'text' | 'reasoning'; text: string }
  /** The model is asked again, so the last `characters` of text no longer stand. */
  | { type: 'retraction'; characters: number; reason: string }
  /** The whole reply. `model` is the name that the server gave, and `requested` the job's own. */
  | {
      type: 'reply';
      text: string;
      model: string;
      requested: string;
      usage: Usage;
      contextTokens?: number;
    }
  /** A call has a new status. `isNew` marks its first item, whatever the status is by then. */
  | { type: 'call'; call: Call; isNew: boolean }
  | { type: 'output'; callId: string; text: string }
  /** An action whose turn has come. It is answered at `action.job`, which may be a child. */
  | { type: 'action'; action: ChildAction; call: Call }
  | { type: 'settled'; actionId: string }
  /** A key has answered an approval, perhaps before its turn had come. */
  | { type: 'decision'; call: Call; isAllowed: boolean; by: string }
  /** A piece of the output of the set-up or the check that is running. */
  | { type: 'stage_output'; stage: 'setup' | 'check'; text: string }
  | ({ type: 'setup' | 'check' } & CheckResult)
  /** The attempts ran out, and this model goes on with the job. */
  | { type: 'escalation'; model: string }
  /** What the model reads was changed in another way, such as by a summary. */
  | { type: 'context'; reason: string }
  | ({ type: 'push' } & EventData<'push.ended'>)
  | { type: 'pull_request'; url: string }
  | { type: 'warning'; code: string; message: string }
  | EndItem;

export interface EndItem {
  type: 'end';
  job: Job;
  /** The last reply was cut off at the model's output limit. */
  truncated: boolean;
}

/** Folds a job's events, from the first, into items. It does no I/O and changes no item afterwards. */
export class Transcript {
  /** The last reply's calls that have no result yet, by id and in order. */
  readonly calls = new Map<string, Call>();
  /** Open actions that have had their item, by id and oldest first. */
  readonly asked = new Map<string, ChildAction>();
  /** Open approvals that wait for the calls before their own. */
  private readonly held = new Map<string, ChildAction>();
  /** The ids of the calls that have had an item. */
  private readonly shown = new Set<string>();
  private model = '';
  /** The length of the text that has streamed since the last whole reply. */
  private streamed = 0;
  private truncated = false;

  static async read(events: AsyncIterable<JobEvent>): Promise<Transcript> {
    const transcript = new Transcript();
    for await (const event of events) transcript.add(event);
    return transcript;
  }

  /** Takes the next event, and returns the items that it adds. */
  add({ type, data, job }: JobEvent): Item[] {
    switch (type) {
      case 'job.queued':
        return [{ type: 'wait' }];
      case 'job.resumed':
        return [{ ...data, type: 'resumption' }];
      case 'job.started':
        this.model = data.model;
        return [{ ...data, type: 'start', job }];
      case 'message.added':
        return [{ ...data, type: 'message' }];
      case 'step.started':
        this.truncated = false;
        return [{ ...data, type: 'step' }];
      case 'text.delta':
        this.streamed += data.text.length;
        return [{ type: 'text', text: data.text }];
      case 'reasoning.delta':
        return [{ type: 'reasoning', text: data.text }];
      case 'step.reset': {
        const characters = this.streamed;
        this.streamed = 0;
        this.truncated = false;
        return [{ type: 'retraction', characters, reason: data.reason }];
      }
      case 'model.replied': {
        this.streamed = 0;
        this.calls.clear();
        this.shown.clear();
        for (const call of data.tool_calls) this.calls.set(call.id, toPendingCall(call));
        const { text, model, usage, context_tokens: contextTokens } = data;
        return [{ type: 'reply', text, model, requested: this.model, usage, contextTokens }];
      }
      case 'tool.started':
        return [this.showCall({ ...this.findCall(data), status: 'running' })];
      case 'tool.output':
        return [{ type: 'output', callId: data.call_id, text: data.text }];
      case 'tool.ended':
        return this.endCall(data, job);
      case 'action.required':
        this.held.set(data.id, { ...data, job });
        return this.askNext();
      case 'job.waiting':
        return [...this.askNext(), { type: 'wait' }];
      case 'child_action.required':
        // Models number their calls alike in every job, so a child's id could be one of this job's.
        return [this.ask(data, this.findCall({ ...data, call_id: `${data.job}/${data.call_id}` }))];
      case 'action.resolved':
        return [...this.showDecision(data), ...this.settle(data.id)];
      case 'child_action.resolved':
        return this.settle(data.id);
      case 'setup.output':
      case 'check.output':
        return [
          { ...data, type: 'stage_output', stage: type === 'setup.output' ? 'setup' : 'check' },
        ];
      case 'setup.ended':
      case 'check.ended':
        return [{ ...data, type: type === 'setup.ended' ? 'setup' : 'check' }];
      case 'context.changed':
        if (data.messages) return [{ type: 'delivery', messages: data.messages }];
        if (data.model === undefined) return [{ type: 'context', reason: data.reason }];
        this.model = data.model;
        return [{ type: 'escalation', model: data.model }];
      case 'push.ended':
        return [{ ...data, type: 'push' }];
      case 'pull_request.ready':
        return [{ ...data, type: 'pull_request' }];
      case 'warning':
        this.truncated ||= data.code === 'reply_truncated';
        return [{ ...data, type: 'warning' }];
      case 'job.completed':
      case 'job.failed':
      case 'job.cancelled':
        this.asked.clear();
        return [{ type: 'end', job: data, truncated: this.truncated }];
      default:
        return [];
    }
  }

  private findCall({ call_id: id, name, arguments: input = {} }: CallReference): Call {
    return this.calls.get(id) ?? toPendingCall({ id, name, arguments: input });
  }

  private showCall(call: Call): Item {
    const isNew = !this.shown.has(call.id);
    this.shown.add(call.id);
    if (this.calls.has(call.id)) this.calls.set(call.id, call);
    return { type: 'call', call, isNew };
  }

  private endCall(ended: EventData<'tool.ended'>, job: string): Item[] {
    const { call_id: id, status, output, details = {}, duration_ms: durationMs } = ended;
    // A job that is stopped ends its calls without resolving their actions.
    const withdrawn = [...this.held.values(), ...this.asked.values()]
      .filter((action) => action.job === job && action.call_id === id)
      .flatMap((action) => this.settle(action.id));
    const result = this.showCall({ ...this.findCall(ended), status, output, details, durationMs });
    this.calls.delete(id);
    // An interrupted job may be ending. If it goes on and needs an answer, `job.waiting` says so.
    return [...withdrawn, result, ...(status === 'interrupted' ? [] : this.askNext())];
  }

  /**
   * A job requires all the approvals of a reply at once. A person is asked about each when the
   * calls before it have ended, because what they did can change the answer.
   */
  private askNext(): Item[] {
    const [next] = this.calls.keys();
    const action = [...this.held.values()].find(
      ({ type, call_id }) => type === 'tool' || call_id === next || !this.calls.has(call_id),
    );
    if (!action) return [];
    const call = this.findCall(action);
    return [...(this.shown.has(call.id) ? [] : [this.showCall(call)]), this.ask(action, call)];
  }

  private ask(action: ChildAction, call: Call): Item {
    this.held.delete(action.id);
    this.asked.set(action.id, action);
    return { type: 'action', action, call };
  }

  private showDecision({ id, outcome, by }: EventData<'action.resolved'>): Item[] {
    const action = this.held.get(id) ?? this.asked.get(id);
    if (action?.type !== 'approval' || by === undefined) return [];
    return [
      { type: 'decision', call: this.findCall(action), isAllowed: outcome === 'allowed', by },
    ];
  }

  private settle(actionId: string): Item[] {
    this.held.delete(actionId);
    return this.asked.delete(actionId) ? [{ type: 'settled', actionId }] : [];
  }
}

type CallReference = Pick<Action, 'call_id' | 'name'> & Partial<Pick<Action, 'arguments'>>;

function toPendingCall(call: LabelledCall): Call {
  const input = Object.keys(call.arguments).length > 0 ? stringifyJson(call.arguments) : '';
  const {
    kind = KINDS_BY_NAME.find(([, names]) => names.test(call.name))?.[0] ?? 'other',
    subject = oneLine(input, SUBJECT_CHARS),
  } = call;
  return { ...call, kind, subject, status: 'pending', output: '', details: {} };
}

export function hasResult({ status }: Call): boolean {
  return status !== 'pending' && status !== 'running';
}

/** How a call is named to a person, such as `sh: ls`. */
export function callTitle({ name, subject }: Call): string {
  return oneLine(subject ? `${name}: ${subject}` : name, SUBJECT_CHARS);
}

/** A notice that the chat model answers, or that it should have and cannot. */
export function describeRouting(start: EventData<'job.started'>): string | undefined {
  const { model, profile, reason } = start;
  const isTold = profile === 'chat' || (profile === 'code' && STANDS_IN.test(reason));
  return isTold ? `[model: ${model} (${profile}: ${reason})]` : undefined;
}

/** A job's end in ACP's terms, which the SDK shares. A failure has no stop reason. */
export function summarizeTurn({ job: { status, error, usage }, truncated }: EndItem): {
  stopReason?: 'end_turn' | 'max_tokens' | 'cancelled';
  usage: Record<'inputTokens' | 'outputTokens' | 'totalTokens', number>;
} {
  const { input_tokens: inputTokens, output_tokens: outputTokens } = usage;
  const spent = { usage: { inputTokens, outputTokens, totalTokens: inputTokens + outputTokens } };
  if (status === 'cancelled') return { ...spent, stopReason: 'cancelled' };
  // A reply that is cut off before its first word fails the job, and is still only a cut reply.
  if (error && !(truncated && error.code === 'model_error')) return spent;
  return { ...spent, stopReason: truncated ? 'max_tokens' : 'end_turn' };
}
