// The part of the SDK that a browser can run. `Agent` is left out, because it starts processes.
export { Client } from './client.js';
export type { ClientOptions } from './options.js';
export { ErrandError } from '#protocol';
