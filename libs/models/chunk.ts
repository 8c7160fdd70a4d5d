import { z } from 'zod';
import { JsonObject, nestsDeeperThan, parseJson } from '#protocol';
import { failureOf } from './failures.js';

const MAX_CHUNK_DEPTH = 128;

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

/** Servers report a failure under status 200 too, some with the status that it should have had. */
const Failure = z.object({
  object: z.unknown().optional(),
  error: z.unknown().optional(),
  choices: z
    .array(
      z.object({ finish_reason: text, native_finish_reason: text, error: z.unknown().optional() }),
    )
    .nullish(),
});
const Status = z.object({ code: z.coerce.number().min(400).max(599) });

export function throwIfFailure(data: string, json: unknown = parseJson(data)): void {
  const body = Failure.safeParse(json).data;
  const choice = body?.choices?.[0];
  const error = body?.object === 'error' ? json : (body?.error ?? choice?.error);
  const reasons = [choice?.finish_reason, choice?.native_finish_reason];
  if (!error && !reasons.some((reason) => reason?.endsWith('error'))) return;
  const status = Status.safeParse(error).data?.code ?? 500;
  throw failureOf('The model server failed in mid reply', status, data);
}

export function parseChunk(data: string): Chunk {
  const json = nestsDeeperThan(data, MAX_CHUNK_DEPTH) ? null : parseJson(data);
  throwIfFailure(data, json ?? null);
  const chunk = Chunk.safeParse(json).data;
  if (chunk) return chunk;
  throw failureOf('The model server sent an unreadable chunk', 500, data);
}
