import { appendFile, writeFile } from 'node:fs/promises';
import { messageOf } from '#base';
import type { FollowOptions, Job } from '#client';
import { createRenderer } from '../demo/render.js';
import { canAsk } from '../../terminal/input.js';
import { stopRequested } from '../../signals.js';
import { note, print } from '../../terminal/output.js';
import { askApproval } from './approval.js';
import type { RunFlags } from './commands.js';
import { printJson } from './json.js';
import { requestOf } from './request.js';
import { withService, wrongUsage } from './service.js';

export function run(prompt: string | undefined, flags: RunFlags): Promise<number> {
  return withService(flags, async ({ client, patientClient: { jobs } }) => {
    const request = await requestOf(prompt, flags);
    // Found now, a wrong path costs no job.
    if (flags.diff !== undefined) await appendFile(flags.diff, '').catch(cannotSavePatch);
    const stopped = stopRequested();
    const created = await client.jobs.create(request, { idempotencyKey: flags.idempotencyKey });
    const { id } = created;
    if (flags.detach) {
      if (flags.json) printJson(created);
      else print(id);
      return 0;
    }

    void stopped
      .then(() => jobs.cancel(id))
      .catch((error: unknown) => note(`errand: ${id} was not cancelled: ${messageOf(error)}`));
    // Into a pipe goes the answer alone.
    const progress = process.stdout.isTTY ? process.stdout : process.stderr;
    const onEvent = flags.json ? undefined : createRenderer((text) => progress.write(text));
    const job = await jobs
      .follow(id, { onEvent, onApproval: approver(flags) })
      .catch((error: unknown) => {
        note(`The job may still be running. Try: errand watch ${id}`);
        throw error;
      });
    showResult(job, flags);
    if (flags.diff !== undefined) {
      const patch = job.changes ? await jobs.diff(id) : '';
      await writeFile(flags.diff, patch).catch(cannotSavePatch);
    }
    return job.status === 'completed' ? 0 : 1;
  });
}

function approver({ yes }: RunFlags): FollowOptions['onApproval'] {
  if (yes) return () => 'allow';
  if (canAsk()) return askApproval;
  return ({ name }) => {
    note(`Refused ${name}: there is no terminal to ask on. --yes allows such calls.`);
    return { decision: 'reject', reason: 'Nobody is there to approve it.' };
  };
}

function cannotSavePatch(error: unknown): never {
  throw wrongUsage(`Cannot write the patch: ${messageOf(error)}.`);
}

function showResult(job: Job, { json, session }: RunFlags): void {
  if (json) return printJson(job);
  if (!process.stdout.isTTY && job.output !== null) print(job.output);
  if (session === undefined) note(`To go on from here: --session ${job.session}`);
}
