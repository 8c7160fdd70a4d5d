import { LRUCache } from 'lru-cache';
import { hashSecret, mergeKeys } from '#config';
import { Refusal } from '#protocol';
import type { Pass, Passes, ServiceErrand } from '#service';
import type { Backend } from '../backend.js';

/** A local folder has one key, `local`, with these secrets. Its logins end with the process. */
export function folderBackend(errand: ServiceErrand, secrets: string[]): Backend {
  const keys = mergeKeys(
    {},
    secrets.map((secret) => ({ name: 'local', secret })),
  );
  return {
    publicUrl: undefined,
    keyring: {
      all: () => keys,
      find: async (name) => keys.find((key) => key.name === name),
      findBySecret: async (secret) => keys.find((key) => key.digests.includes(hashSecret(secret))),
      onChange: () => undefined,
    },
    passes: keepPasses(),
    as: (key, owner = key.name) => errand.forKey(owner),
    requireTokenHolder: () =>
      Promise.reject(new Refusal('unauthorized', 'A local folder has no events tokens.', 'token')),
    countRequest: () => Promise.resolve(),
    checkReady: () => Promise.resolve(),
  };
}

function keepPasses(): Passes {
  const kinds = new Map<string, LRUCache<string, Pass>>();
  return {
    async save({ kind, digest }, pass, { seconds, limit }) {
      const passes = kinds.get(kind) ?? new LRUCache({ max: limit, ttl: seconds * 1000 });
      kinds.set(kind, passes.set(digest, pass));
    },
    find: async ({ kind, digest }) => kinds.get(kind)?.peek(digest),
    async take({ kind, digest }) {
      const pass = kinds.get(kind)?.peek(digest);
      kinds.get(kind)?.delete(digest);
      return pass;
    },
  };
}
