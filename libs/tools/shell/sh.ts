import { z } from 'zod';
import { failedResult, OUTCOME_UNKNOWN, type ToolResult } from '#agent';
import { hasBash, IS_WINDOWS, quoteForShell, type WarmShell } from '#sandbox';
import { type CallContext, defineBuiltIn } from '../define.js';
import { addNotes, commandOutcome, CommandText } from './command.js';
import type { JobShell } from './job-shell.js';
import { SH } from './prompts.js';
import { showOutput } from './screen.js';

/** Logs are in memory, so only the latest long ones are kept. */
const MAX_LONG_LOGS = 4;
const TIDY_SECONDS = 10;

const Input = z.object({
  cmd: CommandText,
  seconds: z.number().positive().optional(),
  background: z.boolean().optional(),
});

export const shTool = defineBuiltIn({
  name: 'sh',
  description: ({ commandSeconds, maxCommandSeconds }) =>
    hasBash()
      ? SH.description(commandSeconds, maxCommandSeconds)
      : (IS_WINDOWS ? SH.inCmd : SH.withoutBash)(commandSeconds),
  input: Input,
  shownInput: Input.extend({ seconds: z.number().optional() }),
  kind: 'execute',
  async run({ cmd, seconds: wanted, background }, context) {
    const { jobShell, run, workspace, signal, onOutput } = context;
    context.vetCommand?.(cmd);
    const seconds = Math.min(wanted ?? context.commandSeconds, context.maxCommandSeconds);
    if (hasBash()) {
      return jobShell.use((shell) =>
        background ? start(shell, cmd, context) : runToEnd(shell, cmd, seconds, context),
      );
    }
    if (background) throw new Error(IS_WINDOWS ? SH.notInCmd : SH.needsBash);
    const result = await run({
      command: cmd,
      workspace: workspace.root,
      seconds,
      signal,
      onOutput,
    });
    return commandOutcome(result, seconds);
  },
});

async function runToEnd(
  shell: WarmShell,
  text: string,
  seconds: number,
  { jobShell, maxCommandSeconds, signal, onOutput }: CallContext,
): Promise<ToolResult> {
  const result = await shell.run({ text, state: jobShell.state, seconds, signal, onOutput });
  const { exitCode, stopped, log, hasLeftProcesses } = result;
  if (result.hasLostDirectory) return leaveDirectory(jobShell);
  if (result.state) jobShell.state = result.state;
  const { output, truncated } = showOutput(result.output, log, jobShell.mask);
  if (result.hasFailedToStart) return dropVariables(jobShell, output);
  // A process may still write to the log. After an abort, the job or its sandbox is about to end.
  if (truncated && !hasLeftProcesses && stopped !== 'aborted') await keepLog(shell, log, jobShell);

  const notes = [
    result.hasOversizeState && SH.oversizeState,
    hasLeftProcesses && SH.leftRunning(log),
    stopped === 'timeout' && seconds < maxCommandSeconds && SH.mayAskLonger(maxCommandSeconds),
    result.isBroken && !stopped && `[${SH.broken}]`,
  ];
  const noted = addNotes(output + result.note, notes);
  return commandOutcome({ exitCode, stopped, truncated, output: noted }, seconds);
}

async function start(
  shell: WarmShell,
  text: string,
  { jobShell, signal }: CallContext,
): Promise<ToolResult> {
  // Python would keep what it prints out of the log until it exits, and lose it at a kill.
  const variables = { PYTHONUNBUFFERED: '1', ...jobShell.state.variables };
  const state = { ...jobShell.state, variables };
  const { pid, log, hasLostDirectory } = await shell.start(text, state, signal);
  if (hasLostDirectory) return leaveDirectory(jobShell);
  if (pid === undefined) return reportEndedShell(shell);
  return { status: 'ok', output: SH.started(pid, log) };
}

/** The sandbox ended during a call, whose command may or may not have run. */
export function reportEndedShell(shell: WarmShell): ToolResult {
  const output = addNotes(shell.takeLastWords(), [`[${SH.broken}]`, `[${OUTCOME_UNKNOWN}]`]);
  return { status: 'interrupted', output };
}

/** A command that was meant for one directory could do harm in another, so it is not run there. */
export function leaveDirectory(jobShell: JobShell): ToolResult {
  const { directory = '', variables } = jobShell.state;
  jobShell.state = { variables };
  return failedResult('error', 'not_found', `Error: ${SH.lostDirectory(directory)}`);
}

/** No command can unset a variable that keeps its own bash from starting. */
function dropVariables(jobShell: JobShell, output: string): ToolResult {
  const { directory, variables } = jobShell.state;
  jobShell.state = { directory, variables: {} };
  return failedResult('error', 'failed', addNotes(output, [SH.notStarted(Object.keys(variables))]));
}

async function keepLog(shell: WarmShell, log: string, { longLogs }: JobShell): Promise<void> {
  const oldest = longLogs.push(log) > MAX_LONG_LOGS && longLogs.shift();
  if (!oldest) return;
  const text = `command -p rm -f ${quoteForShell(oldest)}`;
  await shell.run({ text, state: { variables: {} }, seconds: TIDY_SECONDS, isUnlogged: true });
}
