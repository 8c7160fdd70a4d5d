import { LRUCache } from 'lru-cache';
import { z } from 'zod';

/** Callers choose model names, so whatever is kept by name needs a limit. */
export const MAX_CACHED_MODELS = 256;
const FOUND_MS = 10 * 60_000;
const MISSING_MS = 30_000;

const word = z.string().optional().catch(undefined);
const tokens = z.int().positive().optional().catch(undefined);

const ModelInfo = z.object({
  id: z.string(),
  aliases: z.array(z.string()).optional().catch(undefined),
  status: word,
  type: word,
  owned_by: word,
  max_model_len: tokens, // vLLM
  loaded_context_length: tokens, // LM Studio
  context_length: tokens, // OpenRouter
  max_context_length: tokens, // Albert, Mistral
  context_window: tokens, // Groq
  meta: z.object({ n_ctx: tokens }).optional().catch(undefined), // llama.cpp
});
type ModelInfo = z.infer<typeof ModelInfo>;
export type ListedModel = Pick<ModelInfo, 'id' | 'aliases' | 'status' | 'type'>;

const List = z.object({ data: z.array(ModelInfo) });
const LlamaProps = z.object({ default_generation_settings: z.object({ n_ctx: tokens }) });
const OllamaLoaded = z.object({
  models: z.array(z.object({ name: z.string(), context_length: tokens })),
});

/** Gets JSON from a path that is relative to the provider's URL. */
type Get = (path: string) => Promise<unknown>;

export function parseList(body: unknown): ModelInfo[] | undefined {
  return List.safeParse(body).data?.data;
}

/** What a server says of its models. Both methods give nothing when the server fails. */
export class Listing {
  private readonly readList = cached(async (path) => parseList(await this.get(path)));

  constructor(private readonly get: Get) {}

  readonly findWindow = cached(async (id) => {
    const model = findListed((await this.readList('models')) ?? [], id);
    return model && (listedWindow(model) ?? (await askWindow(model, this.get)));
  });

  async list(): Promise<ListedModel[] | undefined> {
    const listed = await this.readList('models');
    return listed?.map(({ id, aliases, status, type }) => ({ id, aliases, status, type }));
  }
}

type Lookup<T> = (key: string) => Promise<T | undefined>;

/** Keeps each answer for a while, and a failure as a missing answer for a shorter while. */
function cached<T>(look: Lookup<T>): Lookup<T> {
  const answers = new LRUCache<string, Promise<T | undefined>>({ max: MAX_CACHED_MODELS });
  return async (key) => {
    const known = answers.get(key);
    if (known) return known;
    const answer = look(key).catch(() => undefined);
    answers.set(key, answer);
    answers.set(key, answer, { ttl: (await answer) === undefined ? MISSING_MS : FOUND_MS });
    return answer;
  };
}

function findListed(listed: ModelInfo[], id: string): ModelInfo | undefined {
  // llama.cpp answers to any name with its one model.
  if (listed.length === 1 && listed[0]?.owned_by === 'llamacpp') return listed[0];
  const wanted = new Set([id.toLowerCase(), `${id.toLowerCase()}:latest`]);
  return listed.find((model) =>
    [model.id, ...(model.aliases ?? [])].some((name) => wanted.has(name.toLowerCase())),
  );
}

function listedWindow(model: ModelInfo): number | undefined {
  return (
    model.max_model_len ??
    model.loaded_context_length ??
    model.meta?.n_ctx ??
    model.context_length ??
    model.max_context_length ??
    model.context_window
  );
}

/** Local servers may load a model with a smaller window, which only their own routes report. */
async function askWindow(model: ModelInfo, get: Get): Promise<number | undefined> {
  const { id, owned_by: owner } = model;
  if (owner === 'llamacpp') {
    const props = await get(`../props?model=${encodeURIComponent(id)}`);
    return LlamaProps.parse(props).default_generation_settings.n_ctx;
  }
  if (owner === 'organization_owner') {
    return findListed(parseList(await get('../api/v0/models')) ?? [], id)?.loaded_context_length;
  }
  if (owner === 'library' || /^[^:]+:[^:]+$/.test(id)) {
    const { models } = OllamaLoaded.parse(await get('../api/ps'));
    return models.find(({ name }) => name === id)?.context_length;
  }
  return undefined;
}
