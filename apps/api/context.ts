import type { ApiKey, LiveConfig } from '#config';
import type { Owner } from '#sandbox';
import type { Store } from '#store';

/** Injection tokens for what the process hands to the API. */
export const STORE = Symbol('Store');
export const CONFIG = Symbol('LiveConfig');
export const KEYS = Symbol('Keys');
export const LOGGER = Symbol('Logger');
export const METRICS = Symbol('Metrics');
export const DISK = Symbol('Disk');

export type Keys = () => ApiKey[];

export interface Disk {
  /** Who owns workspace files, if not this process's user. */
  owner: Owner | undefined;
  hasRoom: () => Promise<boolean>;
}

export interface ApiContext {
  store: Store;
  config: LiveConfig;
  keys: Keys;
  disk: Disk;
}
