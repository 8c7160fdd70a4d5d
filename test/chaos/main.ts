import { parseArgs } from 'node:util';
import { z } from 'zod';
import { errorMessage } from '#base';
import { isFinalEvent } from '#protocol';
import { cleanUp } from '../support/basics.js';
import type { Findings } from './audit.js';
import { storm, type StormOptions } from './storm.js';
import { sweep } from './sweep.js';

const USAGE =
  'npm run chaos -- [--seed 1] [--jobs 500] [--seconds 120] [--lease 10] [--only storm|sweep]';
const SHOWN_PER_COUNT = 5;

const Options = z.object({
  seed: z.string().default('1'),
  jobs: z.coerce.number().int().min(1).max(100_000).default(500),
  seconds: z.coerce.number().min(0).max(86_400).default(120),
  lease: z.coerce.number().min(1).max(60).default(10),
  only: z.enum(['storm', 'sweep']).optional(),
});

function readOptions(): z.infer<typeof Options> {
  const names = Object.keys(Options.shape).map((name) => [name, { type: 'string' }] as const);
  try {
    return Options.parse(parseArgs({ options: Object.fromEntries(names) }).values);
  } catch (error) {
    console.error(error instanceof z.ZodError ? z.prettifyError(error) : errorMessage(error));
    console.error(USAGE);
    return process.exit(2);
  }
}

function printCounts(findings: Findings): void {
  for (const [name, found] of Object.entries(findings)) {
    console.log(`${String(found.length).padStart(6)}  ${name}`);
    for (const line of found.slice(0, SHOWN_PER_COUNT)) console.log(`          ${line}`);
    if (found.length > 0) process.exitCode = 1;
  }
}

function tally(names: string[]): string {
  return [...new Set(names)]
    .toSorted()
    .map((name) => `${names.filter((other) => other === name).length} ${name}`)
    .join(', ');
}

async function runStorm(options: StormOptions): Promise<void> {
  console.log(`Storm: ${options.jobs} jobs, seed ${options.seed}, lease ${options.leaseSeconds} s`);
  const { findings, faults, callers, takeovers } = await storm(options);
  const events = callers.flatMap(({ jobs }) => jobs).flatMap((job) => job.events);
  const results = events.flatMap((event) => (event.type === 'tool.ended' ? event.data.status : []));
  console.log(`  faults: ${tally(faults)}`);
  console.log(`  sessions: ${tally(callers.map(({ deleted }) => (deleted ? 'deleted' : 'kept')))}`);
  console.log(`  endings: ${tally(events.map(({ type }) => type).filter(isFinalEvent))}`);
  console.log(`  calls: ${tally(results)}`);
  const sorted = takeovers.toSorted((a, b) => a - b);
  const at = (share: number): string =>
    `${sorted[Math.ceil(share * sorted.length) - 1]?.toFixed(1) ?? '-'} s`;
  console.log(`  takeovers: ${sorted.length}, median ${at(0.5)}, p95 ${at(0.95)}, max ${at(1)}`);
  printCounts(findings);
}

async function runSweeps(): Promise<void> {
  for (const signal of ['SIGKILL', 'SIGSTOP'] as const) {
    for (const when of ['before', 'after'] as const) {
      console.log(`Sweep: ${signal} ${when} each Redis call and rename`);
      const { findings, stops } = await sweep({ signal, when });
      console.log(`  ${stops.length} stops: ${stops.join(', ')}`);
      printCounts(findings);
      await cleanUp();
    }
  }
}

const { only, lease, ...size } = readOptions();
// A frozen process would outlive a Ctrl-C.
process.once('SIGINT', () => void cleanUp().finally(() => process.exit(130)));
try {
  if (only !== 'sweep') await runStorm({ ...size, leaseSeconds: lease });
  await cleanUp();
  if (only !== 'storm') await runSweeps();
} catch (error) {
  console.error(error);
  process.exitCode = 1;
}
await cleanUp();
process.exit();
