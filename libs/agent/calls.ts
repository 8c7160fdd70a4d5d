import { messageOf, type ToolCall } from '#protocol';
import { denialOf, requestApprovals } from './approvals.js';
import type { OpenCall } from './fold.js';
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
};

const INTERRUPTED: ToolResult = { status: 'interrupted', output: OUTCOME_UNKNOWN };

/** Takes the first open call to its result, unless it has to wait for an answer. */
export async function advanceCall(run: Run, open: OpenCall): Promise<Halt | undefined> {
  const { log } = run;
  const { call } = open;
  const tool = run.tools().find(({ name }) => name === call.name);

  if (open.started) {
    // An earlier run began this call, and nobody saw how it ended.
    if (tool?.readOnly) await execute(run, tool, call);
    else recordResult(log, call, INTERRUPTED);
    return undefined;
  }
  if (!tool || open.defect !== undefined) {
    recordStart(log, call);
    recordResult(log, call, { status: 'error', output: open.defect ?? unknownTool(run, call) });
    return undefined;
  }

  const waiting = requestApprovals(run, open);
  if (waiting) return waiting;
  const denial = denialOf(log.state, open);
  if (denial !== undefined) {
    recordResult(log, call, { status: 'denied', output: denial });
    return undefined;
  }

  recordStart(log, call);
  // The stored start is what keeps any later run from making this call again.
  if (!tool.readOnly) await log.sync();
  await execute(run, tool, call);
  return undefined;
}

/** Gives every open call a result, so that a job that ends early leaves a whole conversation. */
export function closeOpenCalls(log: Log): void {
  for (const { call, started } of log.state.openCalls) {
    recordResult(log, call, started ? INTERRUPTED : NOT_RUN);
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
    .catch((error: unknown): ToolResult =>
      signal.aborted ? INTERRUPTED : { status: 'error', output: `Error: ${messageOf(error)}` },
    );
  const durationMs = performance.now() - began;
  const note = result.status === 'error' ? advise?.(call, result.output) : undefined;
  recordResult(log, call, { ...result, note }, durationMs);
}

function unknownTool({ log }: Run, call: ToolCall): string {
  const names = log.state.tools.map(({ name }) => name).join(', ');
  return `Error: there is no tool named ${JSON.stringify(call.name)}. The tools are: ${names}.`;
}

function recordStart(log: Log, { id, name, arguments: input }: ToolCall): void {
  log.append({ type: 'tool.started', data: { call_id: id, name, arguments: input } });
}

function recordResult(
  log: Log,
  call: ToolCall,
  result: ToolResult & { note?: string },
  durationMs = 0,
): void {
  log.append({
    type: 'tool.ended',
    data: {
      call_id: call.id,
      name: call.name,
      status: result.status,
      // Some servers refuse an empty message.
      output: result.output || '(no output)',
      duration_ms: Math.round(durationMs),
    },
    private: { file: result.file, image: result.image, note: result.note },
  });
}
