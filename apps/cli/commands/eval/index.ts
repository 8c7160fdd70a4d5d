// errand eval: runs every task with every model and agent, and compares them.
import { setMaxListeners } from 'node:events';
import { countOf, errorMessage } from '#base';
import { DEFAULT_AGENT, type Errand, ModelName, parseField } from '#protocol';
import { stopRequested } from '../../lifecycle.js';
import type { EvalFlags } from '../../program.js';
import { fail, note, printJson, warn } from '../../terminal/output.js';
import { withService, wrongUsage } from '../with-service.js';
import { describeRun, printReport } from './report.js';
import { type Candidate, type Run, runTask } from './run.js';
import { score } from './score.js';
import { readTasks, type Task } from './tasks.js';

const MAX_RUNS = 100_000;
const MAX_CONCURRENCY = 256;

/** A candidate, and those of its runs that have ended. */
interface Entry {
  candidate: Candidate;
  runs: Run[];
}

interface PlannedRun {
  entry: Entry;
  task: Task;
}

export function evaluate(path: string, flags: EvalFlags): Promise<void> {
  return withService(flags, async (service, patient) => {
    if (flags.concurrency > MAX_CONCURRENCY)
      throw wrongUsage(`--concurrency may be ${MAX_CONCURRENCY} at most.`);
    const tasks = readTasks(path);
    const entries = listCandidates(flags).map((candidate): Entry => ({ candidate, runs: [] }));
    const plan = planRuns(entries, tasks, flags.repeat);
    await checkAgents(
      service,
      flags.agent ?? tasks.map(({ request }) => request.agent ?? DEFAULT_AGENT),
    );

    note(`${countOf(plan.length, 'run')} of ${countOf(tasks.length, 'task')}. Ctrl-C stops them.`);
    const stopReason = await runAll(patient, plan, flags.concurrency);

    const results = entries.map(({ candidate, runs }) => score(candidate, runs));
    const notRun = results.reduce((left, { runs }) => left - runs.length, plan.length);
    if (flags.json) printJson({ results, not_run: notRun });
    else printReport(results);
    if (stopReason) fail(1, `errand: ${stopReason} ${countOf(notRun, 'run')} had no result.`);
    if (results.some(({ unscored }) => unscored > 0)) process.exitCode = 1;
  });
}

function listCandidates(flags: EvalFlags): Candidate[] {
  for (const model of flags.model ?? []) parseField('--model', ModelName, model);
  const distinct = (names?: string[]): (string | null)[] => (names ? [...new Set(names)] : [null]);
  return distinct(flags.model).flatMap((model) =>
    distinct(flags.agent).map((agent) => ({ model, agent })),
  );
}

/** A model's runs stay together within a round, since a local server is slow to change models. */
function planRuns(entries: Entry[], tasks: Task[], repeat: number): PlannedRun[] {
  const count = entries.length * tasks.length * repeat;
  if (count > MAX_RUNS) throw wrongUsage(`That makes ${count} runs, and the limit is ${MAX_RUNS}.`);
  const round = entries.flatMap((entry) => tasks.map((task) => ({ entry, task })));
  return Array.from({ length: repeat }, () => round).flat();
}

async function checkAgents(errand: Errand, wanted: string[]): Promise<void> {
  const names: string[] = [];
  for await (const { name } of errand.agents()) names.push(name);
  const unknown = wanted.find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw wrongUsage(`This key has no agent ${unknown}. It has ${names.join(', ')}.`);
}

/** Adds each run to its entry as it ends. If it stops early, it gives the reason. */
async function runAll(
  errand: Errand,
  plan: PlannedRun[],
  concurrency: number,
): Promise<string | undefined> {
  const stop = new AbortController();
  setMaxListeners(concurrency, stop.signal);
  void stopRequested().then(() => stop.abort('Stopped.'));
  const warnings = new Set<string>();
  function warnOnce(message: string): void {
    if (!warnings.has(message)) warn(message);
    warnings.add(message);
  }
  const options = { cancel: stop.signal, warn: warnOnce };
  const waiting = plan.values();
  let ended = 0;

  async function work(): Promise<void> {
    for (const { entry, task } of waiting) {
      if (stop.signal.aborted) return;
      const run = await runTask(errand, task, entry.candidate, options);
      entry.runs.push(run);
      note(`[${++ended}/${plan.length}] ${describeRun(entry.candidate, run)}`);
    }
  }
  const workers = Array.from({ length: concurrency }, () =>
    work().catch((error: unknown) => stop.abort(errorMessage(error))),
  );
  await Promise.all(workers);
  return stop.signal.aborted ? String(stop.signal.reason) : undefined;
}
