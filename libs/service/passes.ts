import { hashSecret } from '#config';
import { endPasses, listPassSources, type Store } from '#store';
import type { Keyring } from './keyring.js';

/** Names one secret of a key, for the logins and links that come from it. */
export function namePassSource(key: string, secretDigest: string): string {
  return hashSecret(`${key} ${secretDigest}`);
}

/**
 * Erases the logins and links of each secret that is no longer in force, now and whenever the keys
 * change. They are void already, and this keeps them so if the secret is put back.
 */
export function sweepPasses(store: Store, keyring: Keyring): void {
  async function sweep(): Promise<void> {
    for (const { key, source } of await listPassSources(store)) {
      const { digests = [] } = (await keyring.find(key)) ?? {};
      if (digests.some((digest) => namePassSource(key, digest) === source)) continue;
      await endPasses(store, key, source);
    }
  }
  // When Redis is back from an outage, the keyring tells of a change.
  const sweepQuietly = (): void => void sweep().catch(() => undefined);
  keyring.onChange(sweepQuietly);
  sweepQuietly();
}
