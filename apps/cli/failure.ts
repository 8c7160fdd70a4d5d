import { messageOf } from '#base';
import { ConfigError } from '#config';
import { note } from './terminal/output.js';

/** Prints why a command failed, and gives the exit code. */
export function reportFailure(error: unknown): number {
  const isBug = error instanceof TypeError || error instanceof ReferenceError;
  note(`errand: ${isBug ? error.stack : messageOf(error)}`);
  return error instanceof ConfigError ? 2 : 1;
}
