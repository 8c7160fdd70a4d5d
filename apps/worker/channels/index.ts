import { setMaxListeners } from 'node:events';
import { waitAtMost } from '#store';
import type { ChannelOptions } from './contend.js';

const LOOK_MS = 1000;
/** While Redis is away, a lease cannot be given back. */
const CLOSE_MS = 6000;

/** For the commands that check a channel or log in to one. */
export const loadConnector = (): Promise<typeof import('./connect.js')> => import('./connect.js');

/** Contends for each channel that the config has or gains. Until there is one, none of their code loads. */
export function startChannels(options: ChannelOptions): () => Promise<void> {
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const contended = new Map<string, Promise<void>>();

  async function contend(name: string): Promise<void> {
    try {
      const { Contender } = await import('./contend.js');
      await new Contender(options, name, closing.signal).run();
    } catch (error) {
      options.store.logger.error({ err: error, channel: name }, 'a channel could not be started');
    }
    contended.delete(name);
  }

  function look(): void {
    for (const name of Object.keys(options.config.settings().channels))
      if (!contended.has(name)) contended.set(name, contend(name));
  }

  const timer = setInterval(look, LOOK_MS);
  look();
  return async () => {
    clearInterval(timer);
    closing.abort();
    await waitAtMost(CLOSE_MS, Promise.all(contended.values()));
  };
}
