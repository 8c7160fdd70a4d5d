import { oneLine } from '#base';
import { type Job, JobStatus, parseOrThrow } from '#protocol';
import { note, print } from '../../terminal/output.js';
import type { JobsFlags } from './commands.js';
import { printJson } from './json.js';
import { withService, wrongUsage } from './service.js';

const HEADINGS = ['ID', 'STATUS', 'CREATED', 'SESSION', 'PROMPT'];
const PROMPT_CHARS = 50;

export function jobs(flags: JobsFlags): Promise<number> {
  return withService(flags, async ({ client }) => {
    const status = parseOrThrow(JobStatus.optional(), flags.status?.toLowerCase(), () =>
      wrongUsage(`--status must be one of ${JobStatus.options.join(', ')}.`),
    );
    const { session, limit, json } = flags;
    const rows: string[][] = [];
    for await (const job of client.jobs.list({ status, session, limit })) {
      if (json) printJson(job);
      else rows.push(rowOf(job));
    }
    if (rows.length > 0) printTable([HEADINGS, ...rows]);
    else if (!json) note('There are no such jobs.');
    return 0;
  });
}

function rowOf({ id, status, created_at, session, prompt }: Job): string[] {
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
