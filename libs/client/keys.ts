import {
  type Abortable,
  CreatedKey,
  type CreateOptions,
  Key,
  type KeyFilter,
  type KeyRequest,
} from '#protocol';
import { type Http, creationHeaders, segment } from './http.js';

const KEYS = '/v1/keys';

/** For a key with `manage`. */
export class Keys {
  constructor(private readonly http: Http) {}

  /** Makes one key, however often the request has to be sent. Its secret is never shown again. */
  async create(request: KeyRequest, options: CreateOptions = {}): Promise<CreatedKey> {
    const { signal } = options;
    const headers = creationHeaders(options);
    const call = { method: 'POST', path: KEYS, json: request, headers, signal } as const;
    return this.http.json(CreatedKey, call);
  }

  /** By name. */
  list({ revoked, ...options }: KeyFilter = {}): AsyncGenerator<Key, void> {
    return this.http.list(Key, KEYS, options, { revoked: revoked?.toString() });
  }

  /** Cancels the key's jobs, ends its streams and pauses its schedules. Its data stays. */
  async revoke(name: string, { signal }: Abortable = {}): Promise<Key> {
    const path = `${KEYS}/${segment("The key's name", name)}`;
    return this.http.json(Key, { method: 'DELETE', path, signal });
  }
}
