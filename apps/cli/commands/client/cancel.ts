import { hasEnded, type JobStatus } from '#protocol';
import { print } from '../../terminal/output.js';
import type { CommonFlags } from './commands.js';
import { printJson } from './json.js';
import { withService } from './service.js';

export function cancel(id: string, flags: CommonFlags): Promise<number> {
  return withService(flags, async ({ client }) => {
    const job = await client.jobs.cancel(id);
    if (flags.json) printJson(job);
    else print(`${job.id} ${stateOf(job.status)}.`);
    return 0;
  });
}

function stateOf(status: JobStatus): string {
  if (!hasEnded(status)) return 'is being cancelled';
  return status === 'cancelled' ? 'is cancelled' : `had already ${status}`;
}
