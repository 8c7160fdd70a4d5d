import { appendFile, writeFile } from 'node:fs/promises';
import { messageOf } from '#base';
import { followJob, type Job } from '#protocol';
import { stopRequested } from '../../signals.js';
import { createApprover } from '../../terminal/approval.js';
import { note, print, printJson } from '../../terminal/output.js';
import { createView } from '../../terminal/view.js';
import type { RunFlags } from './commands.js';
import { readRequest } from './request.js';
import { withService, wrongUsage } from './service.js';

export function run(prompt: string | undefined, flags: RunFlags): Promise<number> {
  return withService(flags, async ({ jobs, patientJobs }) => {
    const request = await readRequest(prompt, flags);
    // A wrong path is found before a job has been paid for.
    if (flags.diff !== undefined) await appendFile(flags.diff, '').catch(cannotSavePatch);
    const stopped = stopRequested();
    const created = await jobs.create(request, { idempotencyKey: flags.idempotencyKey });
    const { id } = created;
    if (flags.detach) {
      if (flags.json) printJson(created);
      else print(id);
      return 0;
    }

    void stopped
      .then(() => patientJobs.cancel(id))
      .catch((error: unknown) => note(`errand: ${id} was not cancelled: ${messageOf(error)}`));
    // A pipe gets only the answer.
    const out = process.stdout.isTTY ? process.stdout : process.stderr;
    const { job } = await followJob(patientJobs, id, {
      onItem: flags.json ? undefined : createView({ out }),
      ask: createApprover({ yes: flags.yes ?? false }),
    }).catch((error: unknown) => {
      note(`The job may still be running. Try: errand watch ${id}`);
      throw error;
    });
    showResult(job, flags);
    if (flags.diff !== undefined) {
      const patch = job.changes ? await patientJobs.diff(id) : '';
      await writeFile(flags.diff, patch).catch(cannotSavePatch);
    }
    return job.status === 'completed' ? 0 : 1;
  });
}

function cannotSavePatch(error: unknown): never {
  throw wrongUsage(`Cannot write the patch: ${messageOf(error)}.`);
}

function showResult(job: Job, { json, session }: RunFlags): void {
  if (json) return printJson(job);
  if (!process.stdout.isTTY && job.output !== null) print(job.output);
  if (session === undefined) note(`To go on from here: --session ${job.session}`);
}
