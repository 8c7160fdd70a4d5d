// What the commands that talk to a running service have in common.
import { Client } from '#client';
import { type Errand, ErrandError } from '#protocol';
import type { ClientFlags } from '../program.js';
import { fail, note, printJson } from '../terminal/output.js';

/** Someone whose service is not running should hear so soon. */
const FIRST_CONTACT_SECONDS = 5;
/** A job that is being followed should outlast a restart of the service. */
const FOLLOW_SECONDS = 300;

/** In base64, this fills the 32 MB of a request. */
export const MAX_INPUT_MB = 24;

const USAGE_FAULTS = new Set(['invalid_option', 'invalid_request', 'too_large', 'unauthorized']);

/**
 * Runs a command, and turns a refusal into a message and an exit code. The calls of `patient`
 * outlast an outage, so they are for use once `service` has answered.
 */
export async function withService(
  { url, key: forKey, json }: ClientFlags,
  command: (service: Client, patient: Errand) => Promise<void>,
): Promise<void> {
  try {
    await command(
      new Client({ url, forKey, exactIntegers: true, retrySeconds: FIRST_CONTACT_SECONDS }),
      new Client({
        url,
        forKey,
        exactIntegers: true,
        retrySeconds: FOLLOW_SECONDS,
        onRetry: createRetryNotice(),
      }),
    );
  } catch (error) {
    if (!(error instanceof ErrandError)) throw error;
    const { code, message, param } = error;
    if (json) printJson({ error: { code, message, param } });
    fail(USAGE_FAULTS.has(code) ? 2 : 1, `errand: ${message}`);
  }
}

/** Tells of an outage once. Its first pauses are short, and pass in silence. */
function createRetryNotice(): (error: Error, seconds: number) => void {
  let told: string | undefined;
  return ({ message }, seconds) => {
    if (seconds > 1 && message !== told) note(`${message} Trying again.`);
    told = seconds > 1 ? message : undefined;
  };
}

export function wrongUsage(message: string): ErrandError {
  return new ErrandError('invalid_option', message);
}

/** A secret has no flag, because a command line is visible to every user of the machine. */
export function readRepoToken(): string | undefined {
  return process.env.ERRAND_REPO_TOKEN?.trim() || undefined;
}
