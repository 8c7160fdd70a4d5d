// Cuts a job's log into stretches, each of which is one response. A stretch ends where the job waits
// for its caller, or ends. The cuts depend on the log alone, so every reader finds the same ones.
import { stringifyJson, timeOfId } from '#base';
import {
  addUsage,
  type Call,
  type ChildAction,
  type EndItem,
  hasResult,
  type Item,
  type JobEvent,
  NO_USAGE,
  Transcript,
  type Usage,
} from '#protocol';
import { toSeconds } from './http.js';
import type { Position } from './ids.js';
import { Output } from './output.js';
import type { Terms } from './terms.js';

/** An action that a response has put to the caller. */
export interface Question {
  /** The `call_id` of a function call, or the id of an approval request. */
  id: string;
  action: ChildAction;
  isSettled: boolean;
  /** The function's output as the model read it, once the call has ended. */
  output?: string;
  /** The decision on an approval, if a key has made one. */
  isAllowed?: boolean;
}

export interface Stretch extends Position {
  previous: Stretch['after'] | undefined;
  createdAt: number;
  hasStarted: boolean;
  output: Output;
  usage: Usage;
  questions: Question[];
  /** Once it is over: the id and the time of its last event. */
  last?: { id: number; at: number };
  end?: EndItem;
}

function openStretch(position: Position, createdAt: number, previous?: number): Stretch {
  return {
    ...position,
    previous,
    createdAt,
    hasStarted: previous !== undefined,
    output: new Output(position),
    usage: NO_USAGE,
    questions: [],
  };
}

export class StretchFold {
  stretch: Stretch;
  /** Open approvals that Chat Completions has no way to ask for, by id. A follower takes them. */
  readonly unaskable = new Map<string, ChildAction>();
  /** The texts that the job was sent as it ran. */
  readonly messages: string[] = [];
  private readonly transcript = new Transcript();
  /** Open actions that no response has asked about yet, by id. */
  private readonly unasked = new Map<string, ChildAction>();
  /** The questions whose calls have not ended, by the id of the action. */
  private readonly asked = new Map<string, Question>();
  /** What the stretches before this one have counted. */
  private counted = NO_USAGE;
  private isReplyWhole = true;

  constructor(
    job: string,
    private readonly terms: Terms,
  ) {
    this.stretch = openStretch({ job, after: 0 }, toSeconds(timeOfId(job)));
  }

  /** Goes on to the next stretch, if this one has ended in a wait. */
  advance(): void {
    const { job, after, last, end, usage } = this.stretch;
    if (!last || end) return;
    this.counted = addUsage(this.counted, usage);
    this.stretch = openStretch({ job, after: last.id }, last.at, after);
  }

  add(event: JobEvent): void {
    this.advance();
    const { stretch } = this;
    if (event.type === 'model.replied') stretch.usage = addUsage(stretch.usage, event.data.usage);
    if (event.type === 'action.resolved' || event.type === 'child_action.resolved') {
      const question = this.asked.get(event.data.id);
      const { outcome } = event.data;
      if (question && (outcome === 'allowed' || outcome === 'rejected'))
        question.isAllowed = outcome === 'allowed';
    }
    for (const item of this.transcript.add(event)) this.show(item);
    // An action is asked about once. So a job that wakes between two answers starts no new stretch.
    const waits = event.type === 'job.waiting' || event.type === 'child_action.required';
    if (waits && this.unasked.size > 0) this.askCaller();
    if (stretch.end || stretch.questions.length > 0)
      stretch.last = { id: event.id, at: toSeconds(event.at) };
  }

  private show(item: Item): void {
    const { output } = this.stretch;
    switch (item.type) {
      case 'start':
        this.stretch.hasStarted = true;
        return;
      case 'message':
        this.messages.push(item.text);
        return;
      case 'step':
        output.endMessage('interim');
        return;
      case 'text':
        this.isReplyWhole = false;
        if (!this.terms.hasSchema) output.write(item.text);
        return;
      case 'reply':
        this.isReplyWhole = true;
        return;
      case 'retraction':
        output.endMessage('retracted');
        return;
      case 'call':
        this.showCall(item.call);
        return;
      case 'action':
        if (item.action.type === 'approval' && this.terms.api === 'chat')
          this.unaskable.set(item.action.id, item.action);
        else this.unasked.set(item.action.id, item.action);
        return;
      case 'settled':
        this.settle(item.actionId);
        return;
      case 'end':
        this.end(item);
        return;
      default:
    }
  }

  private showCall(call: Call): void {
    const { job, output } = this.stretch;
    const questions = [...this.asked.values()].filter(
      ({ action }) => action.job === job && action.call_id === call.id,
    );
    if (call.status !== 'pending' && !this.terms.functions.includes(call.name))
      output.showCall(call, questions[0]?.id);
    if (!hasResult(call)) return;
    for (const question of questions) {
      this.asked.delete(question.action.id);
      if (question.action.type === 'tool') question.output = call.output;
    }
  }

  private settle(actionId: string): void {
    this.unasked.delete(actionId);
    this.unaskable.delete(actionId);
    const question = this.asked.get(actionId);
    if (question) question.isSettled = true;
  }

  private askCaller(): void {
    const { output, questions } = this.stretch;
    output.endMessage('commentary');
    output.leaveCalls();
    for (const action of this.unasked.values()) {
      const question = { id: output.ask(action), action, isSettled: false };
      questions.push(question);
      this.asked.set(action.id, question);
    }
    this.unasked.clear();
  }

  private end(end: EndItem): void {
    const { stretch, counted } = this;
    const { output } = stretch;
    const { status, result, usage } = end.job;
    output.leaveCalls();
    if (status === 'completed' && this.terms.hasSchema) output.write(stringifyJson(result));
    if (status === 'completed') output.endMessage('answer');
    else output.endMessage(this.isReplyWhole ? 'commentary' : 'cut');
    for (const question of this.asked.values()) question.isSettled = true;
    stretch.end = end;
    // The job also counts its children, summaries and failed attempts, which no reply shows.
    stretch.usage = {
      ...usage,
      input_tokens: usage.input_tokens - counted.input_tokens,
      cached_input_tokens: usage.cached_input_tokens - counted.cached_input_tokens,
      output_tokens: usage.output_tokens - counted.output_tokens,
    };
  }
}
