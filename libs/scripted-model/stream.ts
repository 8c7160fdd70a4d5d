import type { ServerResponse } from 'node:http';
import type { JsonObject } from '#protocol';

export interface Turn {
  text?: string;
  calls?: { name: string; arguments: JsonObject; id?: string }[];
  /** By default a reply reports 100 tokens in and 10 out. */
  tokens?: { input: number; output: number };
}

/** Writes a reply in the chunks of the chat completions API. */
export class ReplyStream {
  constructor(
    readonly response: ServerResponse,
    private readonly model: string,
  ) {}

  raw(text: string): this {
    if (!this.response.headersSent)
      this.response.writeHead(200, { 'Content-Type': 'text/event-stream' });
    this.response.write(text);
    return this;
  }

  chunk(fields: JsonObject): this {
    const chunk = { object: 'chat.completion.chunk', model: this.model, ...fields };
    return this.raw(`data: ${JSON.stringify(chunk)}\n\n`);
  }

  delta(delta: JsonObject, finishReason: string | null = null): this {
    return this.chunk({ choices: [{ index: 0, delta, finish_reason: finishReason }] });
  }

  /** Sends the turn word by word, each call's arguments in two pieces, and ends the reply. */
  finish({ text = '', calls = [], tokens = { input: 100, output: 10 } }: Turn): void {
    for (const content of text.match(/\S+\s*|\s+/g) ?? []) this.delta({ content });
    for (const [index, { id = `call_${index}`, name, arguments: input }] of calls.entries()) {
      const json = JSON.stringify(input);
      const half = json.length >> 1;
      const opening = { name, arguments: json.slice(0, half) };
      this.delta({ tool_calls: [{ index, id, type: 'function', function: opening }] });
      this.delta({ tool_calls: [{ index, function: { arguments: json.slice(half) } }] });
    }
    this.delta({}, calls.length > 0 ? 'tool_calls' : 'stop');
    const { input, output } = tokens;
    const usage = { prompt_tokens: input, completion_tokens: output, total_tokens: input + output };
    this.chunk({ choices: [], usage }).raw('data: [DONE]\n\n').response.end();
  }
}
