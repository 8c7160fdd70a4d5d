import { Client } from '#client';
import { ErrandError, type Jobs } from '#protocol';
import type { ClientFlags } from '../../program.js';
import { note, printJson } from '../../terminal/output.js';

/** Someone whose service is not running should hear so soon. */
const FIRST_CONTACT_SECONDS = 5;
/** A job that is being followed should outlast a restart of the service. */
const FOLLOW_SECONDS = 300;

const USAGE_FAULTS = new Set(['invalid_option', 'invalid_request', 'too_large', 'unauthorized']);

export interface Service {
  jobs: Jobs;
  /** These calls outlast an outage. They are for a job that exists already. */
  patientJobs: Jobs;
}

/** Runs a command, and turns a refusal into a message and an exit code. */
export async function withService(
  { url, json }: ClientFlags,
  command: (service: Service) => Promise<number>,
): Promise<number> {
  try {
    return await command({
      jobs: new Client({ url, retrySeconds: FIRST_CONTACT_SECONDS }).jobs,
      patientJobs: new Client({
        url,
        retrySeconds: FOLLOW_SECONDS,
        onRetry(error, seconds) {
          if (seconds > 1) note(`${error.message} Trying again.`);
        },
      }).jobs,
    });
  } catch (error) {
    if (!(error instanceof ErrandError)) throw error;
    const { code, message, param } = error;
    if (json) printJson({ error: { code, message, param } });
    note(`errand: ${message}`);
    return USAGE_FAULTS.has(code) ? 2 : 1;
  }
}

export function wrongUsage(message: string): ErrandError {
  return new ErrandError('invalid_option', message);
}
