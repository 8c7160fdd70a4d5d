import type { Logger, Metrics } from '#base/telemetry';
import type { Backend } from './backend.js';

/** What a process hands to the API. */
export interface Context {
  backend: Backend;
  logger: Logger;
  metrics: Metrics;
}

// Injection tokens. Only the service's own routes are given the config.
export const CONFIG = Symbol('LiveConfig');
export const LOGGER = Symbol('Logger');
export const METRICS = Symbol('Metrics');
