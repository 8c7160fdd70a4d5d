import { constants } from 'node:os';
import { submitWithTask } from '#facades/csagent';
import { type Errand, Refusal } from '#protocol';
import { previewCall } from '#tools';
import { openDirectory } from '../commands/csagent/directory.js';
import type { CsagentOptions } from '../commands/csagent/options.js';
import { createApprover } from './approval.js';
import { canAsk } from './input.js';
import { note, warn } from './output.js';
import { readRequests } from './requests.js';
import { createView } from './view.js';

/** Works on `prompt`, or else on each request that is typed or piped in. */
export async function runTerminal(options: CsagentOptions): Promise<void> {
  const { prompt } = options;
  const local = await openDirectory(options);
  const isAttended = prompt === undefined && canAsk();
  const { leaving, next } = watchSignals(isAttended);
  let turns = 0;
  for await (const request of prompt === undefined ? readRequests(leaving) : [prompt]) {
    turns++;
    const isCompleted = await takeTurn(local, request, options, next());
    if (!isCompleted && !isAttended) process.exitCode = 1;
  }
  if (options.distill && turns > 0 && !leaving.aborted) {
    if (isAttended) note('Updating the summary. Ctrl-C skips that.');
    const skipped = next();
    const problem = await local.updateSummary(skipped);
    if (problem && !skipped.aborted) warn(problem);
  }
}

/** Runs one request, which `signal` cancels. Gives whether it completed. */
async function takeTurn(
  errand: Errand,
  prompt: string,
  { jobFields, task, quiet }: CsagentOptions,
  signal: AbortSignal,
): Promise<boolean> {
  const root = process.cwd();
  try {
    const { follow } = await submitWithTask(errand, { prompt, ...jobFields }, task);
    const ended = await follow({
      cancel: signal,
      onItem: createView({ isTurn: true, quiet }),
      // With --yes the agent's rules allow every call, so no approval comes.
      ask: createApprover({
        yes: false,
        preview: (action) => previewCall({ root, staging: root, owner: undefined }, action),
      }),
    });
    return ended.job.status === 'completed';
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    note(`Error: ${error.message}`);
    return false;
  }
}

/**
 * `next` gives the signal of the next piece of work. Ctrl-C cancels that work, and also leaves if
 * nobody is typing requests. A second one before the work has stopped exits at once.
 */
function watchSignals(isAttended: boolean): { leaving: AbortSignal; next: () => AbortSignal } {
  const leave = new AbortController();
  let work = new AbortController();
  process.on('SIGINT', () => {
    if (work.signal.aborted) process.exit(128 + constants.signals.SIGINT);
    work.abort();
    if (!isAttended) leave.abort();
  });
  for (const name of ['SIGTERM', 'SIGHUP']) process.on(name, () => leave.abort());
  return {
    leaving: leave.signal,
    next() {
      work = new AbortController();
      return AbortSignal.any([work.signal, leave.signal]);
    },
  };
}
