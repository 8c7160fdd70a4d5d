import type { ApiKey } from '#config';
import type { Keyring, Passes, ServiceErrand } from '#service';

/**
 * Tells the routes who a caller is, and what its `Errand` is. A `Service` is one, and so is a local
 * folder. This is a class only because Nest injects by class.
 */
export abstract class Backend {
  abstract readonly keyring: Pick<Keyring, 'all' | 'find' | 'findBySecret' | 'onChange'>;
  abstract readonly passes: Passes;
  /** Where callers reach the API, if its operator has said so. */
  abstract readonly publicUrl: string | undefined;
  /** What `key` can do with the things of the key named `owner`. */
  abstract as(key: ApiKey, owner?: string, traceparent?: string): ServiceErrand;
  /** The key that a job's events token was issued to. */
  abstract requireTokenHolder(job: string, token: string): Promise<ApiKey>;
  /** Refuses a request that is over the key's rate. */
  abstract countRequest(key: ApiKey): Promise<void>;
  abstract checkReady(): Promise<void>;
}
