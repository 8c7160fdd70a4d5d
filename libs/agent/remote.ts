import { isCleared, requireAction, waitingOn } from './approvals.js';
import type { Ticket } from './entries.js';
import type { OpenCall } from './fold.js';
import { errorResult, recordResult, recordStart } from './results.js';
import type { Delegation, Halt, Run, Tool, ToolResult } from './types.js';

const UNANSWERED: ToolResult = {
  status: 'interrupted',
  output: 'Nobody answered this call in time, and its outcome is unknown.',
  details: { fault: 'expired' },
};

function toolOf({ tools }: Run, { call }: OpenCall): Tool | undefined {
  return tools().find(({ name }) => name === call.name);
}

/**
 * Hands the next calls to the caller or to child jobs. Neighbours go together, but none goes past
 * a call that has to run here first.
 */
export async function handOut(run: Run): Promise<void> {
  const { log, signal } = run;
  const batch: [OpenCall, NonNullable<Tool['remote']>][] = [];
  for (const open of log.state.openCalls) {
    const remote = toolOf(run, open)?.remote;
    if (!remote || open.started || open.defect !== undefined || !isCleared(run, open)) break;
    batch.push([open, remote]);
  }
  for (const [index, [{ call }, remote]] of batch.entries()) {
    if (remote === 'caller') {
      recordStart(log, call);
      requireAction(run, 'tool', call);
      continue;
    }
    const rest = batch.slice(index).filter(([, other]) => other !== 'caller').length;
    try {
      recordStart(log, call, await remote.plan(call.arguments, rest));
    } catch (error) {
      if (signal.aborted) return;
      recordStart(log, call);
      recordResult(log, call, errorResult(error));
    }
  }
}

/** Takes in the caller's answer to a call, if it has come. */
export function takeAnswer(
  { log }: Run,
  { call }: OpenCall,
  action: NonNullable<OpenCall['action']>,
): Halt | undefined {
  if (!action.outcome) return waitingOn(log.state, action.id);
  const { output = '', failed } = action;
  const answered: ToolResult = { status: failed ? 'error' : 'ok', output };
  recordResult(log, call, action.outcome === 'answered' ? answered : UNANSWERED);
  return undefined;
}

/** Sees that every planned child exists, and takes in the first one's result if it has one. */
export async function takeChild(run: Run, first: OpenCall): Promise<Halt | undefined> {
  const { log, signal } = run;
  // The stored ticket names the child, so no later run can make a second one.
  await log.sync();
  if (signal.aborted) return undefined;

  async function withChild<T>(
    open: OpenCall,
    use: (remote: Delegation, ticket: Ticket) => Promise<T>,
  ): Promise<T | undefined> {
    const { call, ticket } = open;
    const remote = toolOf(run, open)?.remote;
    try {
      if (!ticket || !remote || remote === 'caller') throw new Error(`${call.name} is gone.`);
      return await use(remote, ticket);
    } catch (error) {
      if (!signal.aborted) recordResult(log, call, errorResult(error));
      return undefined;
    }
  }

  // All begin first, because taking a result changes the files that they are given.
  for (const open of log.state.openCalls.filter(({ ticket }) => ticket)) {
    await withChild(open, (remote, ticket) => remote.begin(open.call.arguments, ticket));
  }
  if (signal.aborted || !log.state.openCalls.includes(first)) return undefined;
  return withChild(first, async (remote, ticket) => {
    const result = await remote.collect(ticket);
    if (!result) return waitingOn(log.state, ticket.job);
    recordResult(log, first.call, result);
    return undefined;
  });
}
