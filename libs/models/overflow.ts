import type { OverflowError } from '#agent';

type OverflowCounts = OverflowError['counts'];

/** Less room than this for the answer is not worth asking for. */
const LEAST_OUTPUT_TOKENS = 256;

const WORDINGS = [
  /maximum (context|model) length|context_length_exceeded|context length is only/i, // vLLM, OpenAI, Mistral
  /exceeds? the (available )?context (size|window)|exceed_context_size|context size has been exceeded/i, // llama.cpp
  /greater than the context length|context length of only|cannot truncate prompt/i, // LM Studio
  /prompt (is )?too long|too large for model with|ContextWindowExceededError/i, // Ollama, LiteLLM
  /exceeds the maximum number of tokens allowed/i, // Gemini
];

const WINDOW = [
  /n_ctx\W{1,5}(\d+)/,
  /(?:context|model) length (?:is|of)(?: only)? (\d+)/i,
  /(?:context size|tokens allowed) \((\d+)/i,
  /(\d{1,9}) maximum/i,
];

const PROMPT = [
  /n_prompt_tokens\W{1,5}(\d+)/,
  /(\d{1,9}) (?:in the messages|of text input)/i,
  /(?:request has|resulted in|prompt contains|you passed|keep the first|too long:) (\d+)/i,
  /(?:request|token count|prompt) \((?:length )?(\d+)/i,
];

/** Reads the token counts from an error body that reports an overflow. Other bodies give nothing. */
export function readOverflow(body: string): OverflowCounts | undefined {
  if (!WORDINGS.some((wording) => wording.test(body))) return undefined;
  const count = (patterns: RegExp[]): number | undefined =>
    patterns.map((pattern) => Number(pattern.exec(body)?.[1])).find((found) => found > 0);
  return { windowTokens: count(WINDOW), promptTokens: count(PROMPT) };
}

/** Gives a smaller output limit, if the limit is what made the request overflow. */
export function lowerOutputLimit(
  limit: number,
  { windowTokens, promptTokens }: OverflowCounts,
  estimatedTokens: number,
): number | undefined {
  if (windowTokens === undefined) return undefined;
  const room = windowTokens - (promptTokens ?? estimatedTokens);
  // Counts can leave out the tools, so only half of the room is claimed.
  const lowered = Math.floor(room / 2);
  return room < limit && lowered >= LEAST_OUTPUT_TOKENS ? lowered : undefined;
}
