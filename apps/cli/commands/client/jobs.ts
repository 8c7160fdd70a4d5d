import { oneLine } from '#base';
import { followJob, hasEnded, type Job, JobStatus, parseOrThrow } from '#protocol';
import type { ClientFlags, JobsFlags } from '../../program.js';
import { createApprover } from '../../terminal/approval.js';
import { note, print, printJson } from '../../terminal/output.js';
import { createView } from '../../terminal/view.js';
import { withService, wrongUsage } from './service.js';

const HEADINGS = ['ID', 'STATUS', 'CREATED', 'SESSION', 'PROMPT'];
const PROMPT_CHARS = 50;

export function list(flags: JobsFlags): Promise<number> {
  return withService(flags, async ({ jobs }) => {
    const status = parseOrThrow(JobStatus.optional(), flags.status?.toLowerCase(), () =>
      wrongUsage(`--status must be one of ${JobStatus.options.join(', ')}.`),
    );
    const { session, limit, json } = flags;
    const rows: string[][] = [];
    for await (const job of jobs.list({ status, session, limit })) {
      if (json) printJson(job);
      else rows.push(toRow(job));
    }
    if (rows.length > 0) printTable([HEADINGS, ...rows]);
    else if (!json) note('There are no such jobs.');
    return 0;
  });
}

/** The job may be someone else's, so Ctrl-C does not cancel it, and no approval is refused unasked. */
export function watch(id: string, flags: ClientFlags): Promise<number> {
  return withService(flags, async ({ jobs, patientJobs }) => {
    await jobs.get(id);
    const { job } = await followJob(patientJobs, id, {
      onEvent: flags.json ? printJson : undefined,
      onItem: flags.json ? undefined : createView(),
      ask: createApprover({ leavesOpen: true }),
    });
    return job.status === 'completed' ? 0 : 1;
  });
}

export function cancel(id: string, flags: ClientFlags): Promise<number> {
  return withService(flags, async ({ jobs }) => {
    const job = await jobs.cancel(id);
    if (flags.json) printJson(job);
    else if (!hasEnded(job.status)) print(`${job.id} is being cancelled.`);
    else print(`${job.id} ${job.status === 'cancelled' ? 'is' : 'had already'} ${job.status}.`);
    return 0;
  });
}

function toRow({ id, status, created_at, session, prompt }: Job): string[] {
  return [id, status, created_at.replace(/\.\d+/, ''), session, oneLine(prompt, PROMPT_CHARS)];
}

function printTable(rows: string[][]): void {
  const widths = HEADINGS.map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  for (const row of rows) {
    const cells = row.map((cell, column) => cell.padEnd(widths[column] ?? 0));
    print(cells.join('  ').trimEnd());
  }
}
