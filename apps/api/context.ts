import type { ApiKey } from '#config';
import type { Store } from '#jobs';
import type { Owner } from '#sandbox';

/** Injection tokens for what the process hands to the API. */
export const STORE = Symbol('Store');
export const KEYS = Symbol('ApiKey[]');
export const DISK = Symbol('Disk');

export interface Disk {
  /** Who owns workspace files, if not this process's user. */
  owner: Owner | undefined;
  hasRoom: () => Promise<boolean>;
}

export interface ApiContext {
  store: Store;
  keys: ApiKey[];
  disk: Disk;
}
