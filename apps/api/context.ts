/** Injection tokens for what the process hands to the API, beside the `Service`. */
export const CONFIG = Symbol('LiveConfig');
export const LOGGER = Symbol('Logger');
export const METRICS = Symbol('Metrics');
