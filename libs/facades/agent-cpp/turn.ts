// Folds a job's items into agent.cpp's events, and into its whole answer. It does no I/O.
import { type Call, hasResult, type Item } from '#protocol';
import { toArgs } from './shapes.js';

/** A stream cannot take its text back, so it says that the text so far no longer stands. */
const RESTARTED = '\n\n[The reply starts again.]\n\n';

export type StreamEvent =
  | { type: 'token' | 'tool_output'; content: string; round: number }
  | { type: 'thinking'; content: string }
  | { type: 'tool_start'; name: string; args: string; round: number }
  | { type: 'tool_end'; name: string; round: number };

export class Turn {
  readonly replies: string[] = [];
  readonly thinking: string[] = [];
  readonly tools: { name: string; args: string; round: number; output: string }[] = [];
  /** About how much of the job's text this holds. */
  chars = 0;
  private round = 0;
  private reasoning = '';
  /** The calls whose `tool_end` has not been sent. Only the first has had its `tool_start`. */
  private readonly calls = new Map<string, Call>();
  private started: string | undefined;

  add(item: Item): StreamEvent[] {
    const { round } = this;
    switch (item.type) {
      case 'step':
        this.round = item.step - 1;
        return [];
      case 'text':
        return [{ type: 'token', content: item.text, round }];
      case 'reasoning':
        this.reasoning += item.text;
        this.chars += item.text.length;
        return [{ type: 'thinking', content: item.text }];
      case 'retraction':
        this.reasoning = '';
        return item.characters > 0 ? [{ type: 'token', content: RESTARTED, round }] : [];
      case 'reply':
        if (item.text) this.replies.push(item.text);
        if (this.reasoning) this.thinking.push(this.reasoning);
        this.reasoning = '';
        this.chars += item.text.length;
        return [];
      case 'call':
        // A pending call may be a child's, whose result is not in this job's log.
        if (item.call.status === 'pending') return [];
        this.calls.set(item.call.id, item.call);
        return this.showCalls();
      default:
        return [];
    }
  }

  /** Ends the answer with a sentence of errand's own. */
  addNote(note: string): StreamEvent {
    this.replies.push(`[${note}]`);
    return { type: 'token', content: `\n\n[${note}]`, round: this.round };
  }

  /** The events carry no id, so calls that run together are shown one after another. */
  private showCalls(): StreamEvent[] {
    const { round } = this;
    const events: StreamEvent[] = [];
    for (const call of this.calls.values()) {
      const { id, name, output } = call;
      const args = toArgs(call);
      if (this.started !== id) events.push({ type: 'tool_start', name, args, round });
      this.started = id;
      if (!hasResult(call)) break;
      events.push(
        { type: 'tool_output', content: output, round },
        { type: 'tool_end', name, round },
      );
      this.tools.push({ name, args, round, output });
      this.chars += args.length + output.length;
      this.calls.delete(id);
      this.started = undefined;
    }
    return events;
  }
}
