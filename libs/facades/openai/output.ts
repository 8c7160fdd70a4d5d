// The output items of one response, and the stream events that build them.
import type {
  ResponseFunctionToolCall,
  ResponseOutputItem,
  ResponseOutputMessage,
  ResponseOutputText,
  ResponseStreamEvent,
} from 'openai/resources/responses/responses';
import { stringifyJson } from '#base';
import { type Action, type Call, hasResult } from '#protocol';
import { itemId, type Position } from './ids.js';

export const SERVER_LABEL = 'errand';

/** Clients join the texts of a response with nothing between them. */
const GAP = '\n\n';

type Unnumbered<Event> = Event extends unknown ? Omit<Event, 'sequence_number'> : never;
export type Change = Unnumbered<ResponseStreamEvent>;

export type OutputItem =
  | ResponseOutputMessage
  | ResponseFunctionToolCall
  | ResponseOutputItem.McpCall
  | ResponseOutputItem.McpApprovalRequest;

/** `interim` is commentary that more will follow, and `cut` is text that the model never finished. */
type Ending = 'answer' | 'commentary' | 'interim' | 'cut' | 'retracted';

function toPart(text: string): ResponseOutputText {
  return { type: 'output_text', text, annotations: [], logprobs: [] };
}

export function readText(item: OutputItem): string {
  const [part] = item.type === 'message' ? item.content : [];
  return part?.type === 'output_text' ? part.text : '';
}

/** An item is replaced and never changed, so that an event shows it as it was then. */
export class Output {
  readonly items: OutputItem[] = [];
  /** About how much text the items hold. */
  chars = 0;
  private changes: Change[] = [];
  /** The text of the message that is being written, which has no item while it is blank. */
  private text = '';
  private messageIndex: number | undefined;
  /** The places of errand's own calls that have no result yet, by call id. */
  private readonly running = new Map<string, number>();

  constructor(private readonly position: Position) {}

  takeChanges(): Change[] {
    const { changes } = this;
    this.changes = [];
    return changes;
  }

  write(piece: string): void {
    this.text += piece;
    this.chars += piece.length;
    if (this.messageIndex === undefined && !piece.trim()) return;
    const delta = this.messageIndex === undefined ? this.text : piece;
    const index = (this.messageIndex ??= this.openMessage());
    this.items[index] = this.toMessage(index, 'in_progress', [toPart(this.text)]);
    const place = this.placeOfText(index);
    this.changes.push({ type: 'response.output_text.delta', ...place, delta, logprobs: [] });
  }

  endMessage(ending: Ending): void {
    const index = this.messageIndex;
    if (index !== undefined && ending === 'interim') this.write(GAP);
    const { text } = this;
    this.text = '';
    this.messageIndex = undefined;
    if (index === undefined) return;
    const place = this.placeOfText(index);
    const part = toPart(text);
    this.changes.push(
      { type: 'response.output_text.done', ...place, text, logprobs: [] },
      { type: 'response.content_part.done', ...place, part },
    );
    const status = ending === 'cut' || ending === 'retracted' ? 'incomplete' : 'completed';
    const phase = ending === 'answer' ? 'final_answer' : 'commentary';
    const message = { ...this.toMessage(index, status, [part]), phase } as const;
    this.finish(index, message);
    // A stream cannot take text back, but the whole response can leave it out of `output_text`.
    if (ending === 'retracted') this.items[index] = { ...message, content: [] };
  }

  /** Shows a call of one of errand's own tools. A client would try to run a `function_call`. */
  showCall(call: Call, approval: string | undefined): void {
    this.endMessage('interim');
    const index = this.running.get(call.id) ?? this.items.length;
    const item: ResponseOutputItem.McpCall = {
      type: 'mcp_call',
      id: itemId('mcp', this.position, index),
      server_label: SERVER_LABEL,
      name: call.name,
      arguments: stringifyJson(call.arguments),
      approval_request_id: approval ?? null,
      status: 'in_progress',
      output: null,
      error: null,
    };
    if (!this.running.has(call.id)) this.running.set(call.id, this.add(item));
    if (!hasResult(call)) return;
    this.running.delete(call.id);
    this.chars += item.arguments.length + call.output.length;
    const { output } = call;
    if (call.status === 'ok') this.finish(index, { ...item, status: 'completed', output });
    else this.finish(index, { ...item, status: 'failed', error: output });
  }

  /** Closes the calls that outlast the response, as one to a child that asks for an approval does. */
  leaveCalls(): void {
    for (const index of this.running.values()) {
      const item = this.items[index];
      if (item?.type === 'mcp_call') this.finish(index, { ...item, status: 'incomplete' });
    }
    this.running.clear();
  }

  /** Asks the caller to run a function or to decide on an approval. Gives the id to answer. */
  ask({ type, name, arguments: input }: Action): string {
    const index = this.items.length;
    const json = stringifyJson(input);
    this.chars += json.length;
    if (type === 'approval') {
      const id = itemId('mcpr', this.position, index);
      const request = { id, server_label: SERVER_LABEL, name, arguments: json };
      const item = { type: 'mcp_approval_request', ...request } as const;
      this.finish(this.add(item), item);
      return id;
    }
    const id = itemId('fc', this.position, index);
    const call_id = itemId('call', this.position, index);
    const item = { type: 'function_call', id, call_id, name } as const;
    const place = { item_id: id, output_index: index };
    this.add({ ...item, arguments: '', status: 'in_progress' });
    this.changes.push(
      { type: 'response.function_call_arguments.delta', ...place, delta: json },
      { type: 'response.function_call_arguments.done', ...place, name, arguments: json },
    );
    this.finish(index, { ...item, arguments: json, status: 'completed' });
    return call_id;
  }

  private openMessage(): number {
    const index = this.add(this.toMessage(this.items.length, 'in_progress', []));
    const place = this.placeOfText(index);
    this.changes.push({ type: 'response.content_part.added', ...place, part: toPart('') });
    return index;
  }

  private toMessage(
    index: number,
    status: ResponseOutputMessage['status'],
    content: ResponseOutputText[],
  ): ResponseOutputMessage {
    const id = itemId('msg', this.position, index);
    return { type: 'message', id, role: 'assistant', status, content };
  }

  private placeOfText(index: number): { item_id: string; output_index: number; content_index: 0 } {
    return { item_id: itemId('msg', this.position, index), output_index: index, content_index: 0 };
  }

  private add(item: OutputItem): number {
    const output_index = this.items.push(item) - 1;
    this.changes.push({ type: 'response.output_item.added', output_index, item });
    return output_index;
  }

  private finish(output_index: number, item: OutputItem): void {
    this.items[output_index] = item;
    this.changes.push({ type: 'response.output_item.done', output_index, item });
  }
}
