import { type Model, ModelError, OverflowError } from '#agent';
import { unlessAborted } from '#base';
import { askModel, type Target } from './ask.js';
import { type Catalog, DEFAULT_PROVIDER, entryOf, fallbacksOf } from './catalog.js';
import type { ListedModel } from './listing.js';
import { Server, type ServerOptions } from './server.js';

const USUAL_WINDOW_TOKENS = 32_768;

export type ModelsOptions = ServerOptions;

export interface Models extends Model {
  /** Calls in flight end with the catalog that they began with. */
  update(catalog: Catalog): void;
  /** The configured model, or else the only one that the provider `default` lists. */
  defaultModel(signal?: AbortSignal): Promise<string>;
  /** The same, if it is known yet. */
  knownDefault(): string | undefined;
  windowOf(model: string, signal?: AbortSignal): Promise<number>;
  /** What the model's provider lists, if it answers. */
  listOf(model: string, signal?: AbortSignal): Promise<ListedModel[] | undefined>;
  close(): Promise<void>;
}

export function connectModels(first: Catalog, options: ModelsOptions): Models {
  let catalog = first;
  let servers = new Map<string, Server>();
  const open = new Set<Server>();
  const inFlight = new Set<Promise<unknown>>();

  function update(next: Catalog): void {
    const before = servers;
    catalog = next;
    servers = new Map();
    for (const [name, entry] of Object.entries(next.providers)) {
      const known = before.get(name);
      const server = known?.serves(entry) ? known : new Server(entry, options);
      server.slots.resize(entry.maxConcurrent);
      servers.set(name, server);
      open.add(server);
    }
    const retired = [...before].filter(([name, server]) => servers.get(name) !== server);
    void Promise.allSettled(inFlight).then(() => close(retired.map(([, server]) => server)));
  }

  async function close(some: Server[]): Promise<void> {
    await Promise.all(some.filter((server) => open.delete(server)).map((server) => server.close()));
  }

  function tracked<T>(call: Promise<T>): Promise<T> {
    inFlight.add(call);
    return call.finally(() => inFlight.delete(call));
  }

  function targetOf(name: string): Target | undefined {
    const entry = entryOf(catalog, name);
    const server = servers.get(entry.provider);
    return server && { name, entry, server };
  }

  function requireTarget(name: string): Target {
    const target = targetOf(name);
    if (target) return target;
    const { provider } = entryOf(catalog, name);
    throw new ModelError(
      `The model ${JSON.stringify(name)} has no provider: none is named "${provider}". List the model under \`models\` with a provider that exists, or set ERRAND_MODEL_URL.`,
      false,
    );
  }

  const reply: Model['reply'] = async (request, listener, signal) => {
    let target = requireTarget(request.model);
    const rest = fallbacksOf(catalog, request.model).flatMap((name) => targetOf(name) ?? []);
    for (;;) {
      try {
        return await askModel(target, request, listener, signal);
      } catch (error) {
        signal.throwIfAborted();
        const next = rest.shift();
        if (!next || !(error instanceof ModelError) || error instanceof OverflowError) throw error;
        listener.onRetry(error.message);
        const message = `${target.name} failed, so ${next.name} is asked. ${error.message}`;
        listener.onWarning?.('model_fallback', message);
        target = next;
      }
    }
  };

  update(first);
  return {
    update,
    reply: (...call) => tracked(reply(...call)),
    async defaultModel(signal) {
      if (catalog.defaultModel !== undefined) return catalog.defaultModel;
      const server = servers.get(DEFAULT_PROVIDER);
      if (server) return tracked(server.findOnlyModel(signal));
      const remedy = 'Set ERRAND_MODEL, or name a model in the job.';
      throw new ModelError(`There is no default model. ${remedy}`, false);
    },
    knownDefault: () => catalog.defaultModel ?? servers.get(DEFAULT_PROVIDER)?.onlyModel,
    async windowOf(model, signal) {
      const { entry, server } = requireTarget(model);
      const stated =
        entry.contextTokens ??
        catalog.contextTokens ??
        (await unlessAborted(tracked(server.listing.windowOf(entry.id)), signal));
      const revealed = server.revealedWindows.get(entry.id);
      return Math.min(stated ?? revealed ?? USUAL_WINDOW_TOKENS, revealed ?? Infinity);
    },
    async listOf(model, signal) {
      const server = targetOf(model)?.server;
      return server && unlessAborted(tracked(server.listing.list()), signal);
    },
    close: () => close([...open]),
  };
}
