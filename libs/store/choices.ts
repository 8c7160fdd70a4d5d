// A key's current session and provider, for the protocol whose requests leave them out.
import { orUnavailable } from './connection/outage.js';
import { keys } from './keys.js';
import type { Store } from './store.js';

export interface Choices {
  read(): Promise<Record<string, string>>;
  write(choice: string, value: string): Promise<void>;
  /** Gives false if there is a value already. */
  writeFirst(choice: string, value: string): Promise<boolean>;
  erase(choice: string): Promise<void>;
}

export function openChoices({ redis }: Store, key: string): Choices {
  const hash = keys.choices(key);
  return {
    read: () => redis.hgetall(hash).catch(orUnavailable),
    async write(choice, value) {
      await redis.hset(hash, choice, value).catch(orUnavailable);
    },
    writeFirst: async (choice, value) =>
      (await redis.hsetnx(hash, choice, value).catch(orUnavailable)) === 1,
    async erase(choice) {
      await redis.hdel(hash, choice).catch(orUnavailable);
    },
  };
}
