import type { ModelApi } from '#config';
import { JsonObject } from '#protocol';

/**
 * A model's configured options, with its reasoning turned on or off. Each protocol translates
 * `reasoning_effort`, and a model that is set up to reason in some way keeps that way.
 */
export function switchThinking(
  configured: JsonObject,
  think: boolean | undefined,
  api: ModelApi,
): JsonObject {
  if (think === undefined) return configured;
  const { thinking, reasoning, reasoning_effort: effort = 'none', ...others } = configured;
  if (!think) return { ...others, reasoning_effort: 'none' };

  const isThinking = thinking !== undefined && readFields(thinking).type !== 'disabled';
  if (isThinking) return configured;
  const { effort: nativeEffort = effort, ...rest } = readFields(reasoning);
  // OpenAI shows nothing of its reasoning unless it is asked for a summary.
  const shown = api === 'responses' ? { summary: 'auto', ...rest } : rest;
  return {
    ...others,
    reasoning_effort: nativeEffort === 'none' ? 'medium' : nativeEffort,
    ...(Object.keys(shown).length > 0 && { reasoning: shown }),
  };
}

function readFields(option: unknown): JsonObject {
  return JsonObject.safeParse(option).data ?? {};
}
