// errand's values in agent.cpp's forms.
import { stringifyJson } from '#base';
import { type SessionMessage, type ToolCall, totalTokens, type Usage } from '#protocol';

/** Despite their names, these are counts of tokens. */
export type Cost = Record<'prompt_cost' | 'completion_cost' | 'total_cost', number>;

export function toCost(usage: Usage): Cost {
  return {
    prompt_cost: usage.input_tokens,
    completion_cost: usage.output_tokens,
    total_cost: totalTokens(usage),
  };
}

type Part = { type: 'text'; text: string } | { type: 'image_url'; image_url: { url: string } };

export interface Message {
  role: string;
  content: string | Part[];
}

/** In agent.cpp's history, a call is a tag in the reply's text. */
export function toMessage({
  role,
  text,
  images = [],
  tool_calls: calls = [],
}: Omit<SessionMessage, 'id' | 'job'>): Message {
  const tags = calls.map((call) => `<tool>${call.name}:${toArgs(call)}</tool>`);
  const whole = [text, ...tags].filter(Boolean).join('\n');
  const pictures = images.map((url): Part => ({ type: 'image_url', image_url: { url } }));
  return {
    role,
    content: pictures.length > 0 ? [{ type: 'text', text: whole }, ...pictures] : whole,
  };
}

/** agent.cpp's arguments are one text, such as a command. Several are given as JSON. */
export function toArgs({ arguments: input }: ToolCall): string {
  const [first = '', ...others] = Object.values(input);
  return typeof first === 'string' && others.length === 0 ? first : stringifyJson(input);
}
