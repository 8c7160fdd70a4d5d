/** A setting is wrong. The message names where it was set. */
export class ConfigError extends Error {}
