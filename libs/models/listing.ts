import { z } from 'zod';
import { Cache } from './cache.js';

const FOUND_MS = 10 * 60_000;
const MISSING_MS = 30_000;

const word = z.string().optional().catch(undefined);
const tokens = z.int().positive().optional().catch(undefined);

const Entry = z.object({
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
type Entry = z.infer<typeof Entry>;
export type ListedModel = Pick<Entry, 'id' | 'aliases' | 'status' | 'type'>;

const List = z.object({ data: z.array(Entry) });
const LlamaProps = z.object({ default_generation_settings: z.object({ n_ctx: tokens }) });
const OllamaLoaded = z.object({
  models: z.array(z.object({ name: z.string(), context_length: tokens })),
});

export function parseList(body: unknown): Entry[] | undefined {
  return List.safeParse(body).data?.data;
}

/** What a server says of its models. Neither question ever rejects. */
export interface Listing {
  list(): Promise<ListedModel[] | undefined>;
  windowOf(id: string): Promise<number | undefined>;
}

/** `get` takes a path relative to the provider's URL. */
export function createListing(get: (path: string) => Promise<unknown>): Listing {
  const entries = cached(async (path) => parseList(await get(path)));
  const windowOf = cached(async (id) => {
    const entry = findEntry((await entries('models')) ?? [], id);
    return entry && (listedWindow(entry) ?? (await askWindow(entry, get)));
  });
  return {
    windowOf,
    list: async () =>
      (await entries('models'))?.map(({ id, aliases, status, type }) => ({
        id,
        aliases,
        status,
        type,
      })),
  };
}

type Lookup<T> = (key: string) => Promise<T | undefined>;

function cached<T>(look: Lookup<T>): Lookup<T> {
  const answers = new Cache<Promise<T | undefined>>();
  return async (key) => {
    const known = answers.get(key);
    if (known) return known;
    const answer = look(key).catch(() => undefined);
    answers.set(key, answer);
    answers.set(key, answer, (await answer) === undefined ? MISSING_MS : FOUND_MS);
    return answer;
  };
}

function findEntry(entries: Entry[], id: string): Entry | undefined {
  // llama.cpp answers to any name with its one model.
  if (entries.length === 1 && entries[0]?.owned_by === 'llamacpp') return entries[0];
  const wanted = new Set([id.toLowerCase(), `${id.toLowerCase()}:latest`]);
  return entries.find((entry) =>
    [entry.id, ...(entry.aliases ?? [])].some((name) => wanted.has(name.toLowerCase())),
  );
}

function listedWindow(entry: Entry): number | undefined {
  return (
    entry.max_model_len ??
    entry.loaded_context_length ??
    entry.meta?.n_ctx ??
    entry.context_length ??
    entry.max_context_length ??
    entry.context_window
  );
}

/** Local servers load a model with less than it was trained for, and say so on their own routes. */
async function askWindow(
  { id, owned_by: owner }: Entry,
  get: (path: string) => Promise<unknown>,
): Promise<number | undefined> {
  if (owner === 'llamacpp') {
    const props = await get(`../props?model=${encodeURIComponent(id)}`);
    return LlamaProps.parse(props).default_generation_settings.n_ctx;
  }
  if (owner === 'organization_owner') {
    return findEntry(parseList(await get('../api/v0/models')) ?? [], id)?.loaded_context_length;
  }
  if (owner === 'library' || /^[^:]+:[^:]+$/.test(id)) {
    const { models } = OllamaLoaded.parse(await get('../api/ps'));
    return models.find(({ name }) => name === id)?.context_length;
  }
  return undefined;
}
