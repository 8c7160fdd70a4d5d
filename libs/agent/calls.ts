import { errorMessage, randomId, shorten } from '#base';
import type { Action, ToolCall, ToolFault, ToolStatus, Usage } from '#protocol';
import { findDenial, listAskingRules, mustAsk } from './approvals.js';
import type { ChildTicket } from './entries.js';
import type { OpenCall, RunState } from './fold.js';
import * as prompts from './prompts.js';
import type { Log, Run, Waiting } from './run.js';
import { isInterrupted } from './steering.js';
import {
  type Delegation,
  failedResult,
  type ResultDetails,
  type Tool,
  ToolError,
  type ToolResult,
} from './tool.js';

const MAX_READS_AT_ONCE = 8;
const MAX_PATH_CHARS = 4096;
const MAX_LISTED_CHARS = 128 * 1024;

const GENERAL_FAULTS: Record<ToolStatus, ToolFault | undefined> = {
  ok: undefined,
  error: 'failed',
  denied: 'not_allowed',
  interrupted: 'interrupted',
};

const INTERRUPTED: ToolResult = { status: 'interrupted', output: prompts.OUTCOME_UNKNOWN };
const NOT_RUN = failedResult('interrupted', 'not_run', prompts.NOT_RUN.stopped);
const OVERTAKEN = failedResult('interrupted', 'not_run', prompts.NOT_RUN.interrupted);
const UNANSWERED = failedResult('interrupted', 'expired', prompts.UNANSWERED);

type CallContext = Pick<Run, 'log' | 'findTool' | 'limits' | 'advise' | 'traceCall' | 'signal'>;

/** Takes the first open call to its result, unless it has to wait for an answer or a child. */
export async function advanceCall(run: CallContext, open: OpenCall): Promise<Waiting | undefined> {
  const { log } = run;
  const { call, action, defect } = open;
  const tool = run.findTool(call.name);

  if (open.ticket) return collectChild(run, open);
  if (action && !action.outcome) return waitingOn(log.state, action.id);
  if (action?.type === 'tool') {
    const answer: ToolResult = {
      status: action.failed ? 'error' : 'ok',
      output: action.output ?? '',
    };
    const withdrawn = action.outcome === 'expired' ? UNANSWERED : INTERRUPTED;
    recordResult(log, call, action.outcome === 'answered' ? answer : withdrawn);
  } else if (isInterrupted(log.state)) {
    const refusal = action && findDenial(log.state, open);
    recordResult(log, call, open.started ? INTERRUPTED : (refusal ?? OVERTAKEN));
  } else if (isReadyRead(log.state, open, tool)) {
    await runReads(run);
  } else if (open.started) {
    // An earlier run began this call, and nobody saw how it ended.
    recordResult(log, call, INTERRUPTED);
  } else if (defect !== undefined) {
    recordFailedStart(log, call, failedResult('error', 'bad_arguments', defect));
  } else if (!tool) {
    const offered = log.state.tools.map(({ name }) => name);
    const output = prompts.unknownTool(call.name, offered);
    recordFailedStart(log, call, failedResult('error', 'unknown_tool', output));
  } else {
    await startCall(run, open, tool);
  }
  return undefined;
}

/** Gives every open call a result, so that a job that ends early leaves a whole conversation. */
export function closeOpenCalls(log: Log, usageOfChildren?: Map<string, Usage>): void {
  for (const { call, started, ticket } of log.state.openCalls) {
    const usage = ticket && usageOfChildren?.get(ticket.job);
    recordResult(log, call, started ? { ...INTERRUPTED, usage } : NOT_RUN);
  }
}

async function startCall(run: CallContext, open: OpenCall, tool: Tool): Promise<void> {
  const { log } = run;
  const { call } = open;
  const needsApproval = (other: OpenCall): boolean =>
    mustAsk(log.state, other, run.findTool(other.call.name));
  if (needsApproval(open)) {
    // All the approvals of a reply are required at once, so that the caller can judge them together.
    const asking = log.state.openCalls.filter(needsApproval);
    for (const other of asking) requireAction(run, 'approval', other.call);
    return;
  }

  const denial = findDenial(log.state, open);
  if (denial) recordResult(log, call, denial);
  else if (tool.remote) await handOut(run);
  else {
    recordStart(log, call);
    // The stored start is what keeps any later run from making this call again.
    await log.sync();
    recordExecution(run, await execute(run, tool, call));
  }
}

/** Whether a call is read-only and may run now. One that an earlier run began may run again. */
function isReadyRead(state: RunState, open: OpenCall, tool: Tool | undefined): boolean {
  if (!tool?.readOnly || open.ticket || open.action?.type === 'tool') return false;
  if (open.started) return true;
  return open.defect === undefined && !mustAsk(state, open, tool) && !findDenial(state, open);
}

/**
 * Runs the next read-only calls at once, up to the first call that has side effects or may not run
 * yet. Results are recorded in the calls' order, which is the order in which the model reads them.
 */
async function runReads(run: CallContext): Promise<void> {
  const { log } = run;
  const executions: Promise<Execution>[] = [];
  for (const open of log.state.openCalls.slice(0, MAX_READS_AT_ONCE)) {
    const tool = run.findTool(open.call.name);
    if (!tool || !isReadyRead(log.state, open, tool)) break;
    if (!open.started) recordStart(log, open.call);
    executions.push(execute(run, tool, open.call));
  }
  for (const execution of executions) recordExecution(run, await execution);
}

interface Execution {
  call: ToolCall;
  result: ToolResult;
  durationMs: number;
}

async function execute(run: CallContext, tool: Tool, call: ToolCall): Promise<Execution> {
  const { log, signal } = run;
  if (signal.aborted) return { call, result: NOT_RUN, durationMs: 0 };
  const began = performance.now();
  const onOutput = (text: string): void =>
    log.append({ type: 'tool.output', data: { call_id: call.id, text } });
  const result = await tool
    .run(call.arguments, { signal, onOutput, traceparent: run.traceCall?.(call.id) })
    .catch((error: unknown) => (signal.aborted ? INTERRUPTED : errorResult(error)));
  return { call, result, durationMs: performance.now() - began };
}

function recordExecution({ log, advise }: CallContext, execution: Execution): void {
  const { call, result, durationMs } = execution;
  const note = result.status === 'error' ? advise?.(call, result.output) : undefined;
  recordResult(log, call, { ...result, note }, durationMs);
}

/**
 * Hands the next calls to the caller or to child jobs. Consecutive ones go together, up to the
 * first call that has to run here or may not run yet.
 */
async function handOut(run: CallContext): Promise<void> {
  const { log, signal } = run;
  const batch: [ToolCall, NonNullable<Tool['remote']>][] = [];
  for (const open of log.state.openCalls) {
    const tool = run.findTool(open.call.name);
    if (!tool?.remote || open.started || open.defect !== undefined) break;
    if (mustAsk(log.state, open, tool) || findDenial(log.state, open)) break;
    batch.push([open.call, tool.remote]);
  }
  for (const [index, [call, remote]] of batch.entries()) {
    if (remote === 'caller') {
      recordStart(log, call);
      requireAction(run, 'tool', call);
      continue;
    }
    const childrenLeft = batch.slice(index).filter(([, other]) => other !== 'caller').length;
    try {
      recordStart(log, call, await remote.plan(call.arguments, childrenLeft));
    } catch (error) {
      if (signal.aborted) return;
      recordFailedStart(log, call, errorResult(error));
    }
  }
}

/** Starts every planned child that does not exist yet, and takes the first one's result if it has one. */
async function collectChild(run: CallContext, first: OpenCall): Promise<Waiting | undefined> {
  const { log, signal } = run;
  // The stored ticket names the child, so no later run can make a second one.
  await log.sync();
  if (signal.aborted) return undefined;

  async function withChild<T>(
    open: OpenCall,
    use: (remote: Delegation, ticket: ChildTicket) => Promise<T>,
  ): Promise<T | undefined> {
    const { call, ticket } = open;
    const remote = run.findTool(call.name)?.remote;
    try {
      if (!ticket || !remote || remote === 'caller') throw new Error(prompts.toolGone(call.name));
      return await use(remote, ticket);
    } catch (error) {
      if (!signal.aborted) recordResult(log, call, errorResult(error));
      return undefined;
    }
  }

  // All children start first, because taking a result changes the files that they are given.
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

function waitingOn({ openCalls }: RunState, blockedOn: string): Waiting {
  const actions = openCalls.flatMap(({ action }) => (action && !action.outcome ? action.id : []));
  return { status: 'waiting', actions, blockedOn };
}

function requireAction({ log, limits }: CallContext, type: Action['type'], call: ToolCall): void {
  const rules = type === 'approval' ? listAskingRules(log.state, call) : undefined;
  log.append({
    type: 'action.required',
    data: {
      id: `act_${randomId(20)}`,
      type,
      call_id: call.id,
      name: call.name,
      arguments: call.arguments,
      ...(rules && { rules }),
      expires_at: new Date(Date.now() + limits.action_seconds * 1000).toISOString(),
    },
  });
}

function recordStart(log: Log, call: ToolCall, ticket?: ChildTicket): void {
  const data = { call_id: call.id, name: call.name, arguments: call.arguments };
  log.append({ type: 'tool.started', data, private: { ticket } });
}

function recordFailedStart(log: Log, call: ToolCall, result: ToolResult): void {
  recordStart(log, call);
  recordResult(log, call, result);
}

function recordResult(log: Log, call: ToolCall, result: ToolResult, durationMs = 0): void {
  const { status, output, details, ...hidden } = result;
  log.append({
    type: 'tool.ended',
    data: {
      call_id: call.id,
      name: call.name,
      status,
      output: output || prompts.NO_OUTPUT,
      details: boundDetails({ ...details, fault: details?.fault ?? GENERAL_FAULTS[status] }),
      duration_ms: Math.round(durationMs),
    },
    private: hidden,
  });
}

function boundDetails({ path, entries, ...rest }: ResultDetails): ResultDetails {
  let chars = 0;
  const listed = entries?.filter(
    (entry) => (chars += JSON.stringify(entry).length) <= MAX_LISTED_CHARS,
  );
  return {
    ...rest,
    path: path && shorten(path, MAX_PATH_CHARS),
    entries: listed,
    ...(chars > MAX_LISTED_CHARS && { truncated: true }),
  };
}

function errorResult(error: unknown): ToolResult {
  const details = error instanceof ToolError ? error.details : undefined;
  return { status: 'error', output: prompts.callFailed(errorMessage(error)), details };
}
