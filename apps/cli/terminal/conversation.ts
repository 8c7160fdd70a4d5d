import { constants } from 'node:os';
import { errorMessage } from '#base';
import type { CsagentFlags } from '../program.js';
import { parseCommand } from './commands.js';
import { greet } from './greeting.js';
import type { Conversation, TerminalHost } from './host.js';
import { canAsk } from './input.js';
import { note, warn } from './output.js';
import { readRequests } from './requests.js';
import { takeTurn } from './turn.js';

/** Works on `prompt`, or else on each request that is typed or piped in. */
export async function converse(host: TerminalHost, flags: CsagentFlags): Promise<Conversation> {
  const { prompt, session = host.ownSession, task, quiet } = flags;
  const conversation: Conversation = { host, session, model: flags.model || undefined, turns: [] };
  const isAttended = prompt === undefined && canAsk();
  if (isAttended) await greet(conversation);
  const { leaving, next } = watchSignals(isAttended);
  for await (const request of prompt === undefined ? readRequests(leaving) : [prompt]) {
    const signal = next();
    // A pipe's lines are data, which must not change the model or empty the memory.
    const command = isAttended && parseCommand(request);
    if (command) {
      await Promise.resolve(command(conversation, signal)).catch(
        (error: unknown) => signal.aborted || note(`Error: ${errorMessage(error)}`),
      );
      continue;
    }
    const end = await takeTurn(conversation, request, { task, quiet, isAttended, signal });
    if (!end.isCompleted && !isAttended) process.exitCode = 1;
    if (end.isLast) break;
  }
  if (host.updateSummary && conversation.turns.length > 0 && !leaving.aborted) {
    if (isAttended) note('Updating the summary. Ctrl-C skips that.');
    const skipped = next();
    const problem = await host.updateSummary(skipped);
    if (problem && !skipped.aborted) warn(problem);
  }
  return conversation;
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
