import { z } from 'zod';
import { ModelError } from '#agent';
import { JsonObject, parseJson } from '#protocol';
import { describeErrorBody } from './failures.js';

const text = z.string().nullish();
const count = z.int().nonnegative().catch(0);

const CallDelta = z.object({
  index: z.int().nullish(),
  id: text,
  function: z.object({ name: text, arguments: z.union([text, JsonObject]).optional() }).nullish(),
});
export type CallDelta = z.infer<typeof CallDelta>;

const Chunk = z.object({
  model: text,
  error: z.unknown().optional(),
  choices: z
    .array(
      z.object({
        finish_reason: text,
        delta: z
          .object({
            content: text,
            reasoning_content: text,
            reasoning: text,
            tool_calls: z.array(CallDelta).nullish(),
          })
          .nullish(),
      }),
    )
    .nullish(),
  usage: z
    .object({
      prompt_tokens: count,
      completion_tokens: count,
      prompt_tokens_details: z.object({ cached_tokens: count }).nullish(),
    })
    .nullish(),
});
export type Chunk = z.infer<typeof Chunk>;

export function parseChunk(data: string): Chunk {
  const chunk = Chunk.safeParse(parseJson(data)).data;
  if (!chunk) {
    throw new ModelError(`The model server sent an unreadable chunk: ${data.slice(0, 200)}`, true);
  }
  if (chunk.error || chunk.choices?.[0]?.finish_reason === 'error') {
    throw new ModelError(`The model server failed in mid reply: ${describeErrorBody(data)}`, true);
  }
  return chunk;
}
