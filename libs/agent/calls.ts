import type { ToolCall, Usage } from '#protocol';
import { denialOf, requestApprovals } from './approvals.js';
import type { OpenCall } from './fold.js';
import { handOut, takeAnswer, takeChild } from './remote.js';
import { errorResult, recordResult, recordStart } from './results.js';
import {
  type Halt,
  type Log,
  OUTCOME_UNKNOWN,
  type Run,
  type Tool,
  type ToolResult,
} from './types.js';

const NOT_RUN: ToolResult = {
  status: 'interrupted',
  output: 'This call was not run: the job was stopped first.',
  details: { fault: 'not_run' },
};

const INTERRUPTED: ToolResult = { status: 'interrupted', output: OUTCOME_UNKNOWN };

/** Takes the first open call to its result, unless it has to wait for an answer. */
export async function advanceCall(run: Run, open: OpenCall): Promise<Halt | undefined> {
  const { log } = run;
  const { call } = open;
  const tool = run.tools().find(({ name }) => name === call.name);

  if (open.action?.type === 'tool') return takeAnswer(run, open, open.action);
  if (open.ticket) return takeChild(run, open);
  if (open.started) {
    // An earlier run began this call, and nobody saw how it ended.
    if (tool?.readOnly) await execute(run, tool, call);
    else recordResult(log, call, INTERRUPTED);
    return undefined;
  }
  if (!tool || open.defect !== undefined) {
    recordStart(log, call);
    const output = open.defect ?? unknownTool(run, call);
    const fault = open.defect === undefined ? 'unknown_tool' : 'bad_arguments';
    recordResult(log, call, { status: 'error', output, details: { fault } });
    return undefined;
  }

  const waiting = requestApprovals(run, open);
  if (waiting) return waiting;
  const denial = denialOf(log.state, open);
  if (denial !== undefined) {
    recordResult(log, call, denial);
    return undefined;
  }

  if (tool.remote) {
    await handOut(run);
    return undefined;
  }
  recordStart(log, call);
  // The stored start is what keeps any later run from making this call again.
  if (!tool.readOnly) await log.sync();
  await execute(run, tool, call);
  return undefined;
}

/** Gives every open call a result, so that a job that ends early leaves a whole conversation. */
export function closeOpenCalls(log: Log, usageOfChildren?: Map<string, Usage>): void {
  for (const { call, started, ticket } of log.state.openCalls) {
    const usage = ticket && usageOfChildren?.get(ticket.job);
    recordResult(log, call, started ? { ...INTERRUPTED, usage } : NOT_RUN);
  }
}

async function execute({ log, signal, advise }: Run, tool: Tool, call: ToolCall): Promise<void> {
  if (signal.aborted) {
    recordResult(log, call, NOT_RUN);
    return;
  }
  const began = performance.now();
  const onOutput = (text: string): void =>
    log.append({ type: 'tool.output', data: { call_id: call.id, text } });
  const result = await tool
    .run(call.arguments, { signal, onOutput })
    .catch((error: unknown): ToolResult => (signal.aborted ? INTERRUPTED : errorResult(error)));
  const durationMs = performance.now() - began;
  const note = result.status === 'error' ? advise?.(call, result.output) : undefined;
  recordResult(log, call, { ...result, note }, durationMs);
}

function unknownTool({ log }: Run, call: ToolCall): string {
  const names = log.state.tools.map(({ name }) => name).join(', ');
  return `Error: there is no tool named ${JSON.stringify(call.name)}. The tools are: ${names}.`;
}
