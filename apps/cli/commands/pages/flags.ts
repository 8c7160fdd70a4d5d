// What the terminal's flags mean for the jobs that a page starts.
import { errorMessage } from '#base';
import { submitWithTask } from '#facades/csagent';
import type { Local } from '#local';
import { hasEnded, type Jobs } from '#protocol';
import { warn } from '../../terminal/output.js';
import type { CsagentOptions } from '../csagent/options.js';

/** `--model`, `--dry-run` and `--task`. A model that is chosen in the page wins. */
export function applyFlags(local: Local, { jobFields, task }: CsagentOptions): Local {
  const create: Jobs['create'] = async (given, options) => {
    const request = {
      ...given,
      model: given.model ?? jobFields.model,
      dry_run: jobFields.dry_run || given.dry_run,
    };
    const { job, follow } = await submitWithTask(local, request, task, options);
    if (task) follow({}).catch((error: unknown) => warn(errorMessage(error)));
    return job;
  };
  return { ...local, jobs: { ...local.jobs, create } };
}

/** Keeps the summary in the memory folder up to date, until the folder is closed. */
export async function summariseAfterJobs(local: Local): Promise<void> {
  const never = new AbortController().signal;
  for await (const event of local.jobs.feed()) {
    if (event.type !== 'job' || event.job.session !== 'local' || !hasEnded(event.job.status))
      continue;
    const problem = await local.updateSummary(never);
    if (problem) warn(problem);
  }
}
