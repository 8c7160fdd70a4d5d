import { submitWithTask, type SubmittedJob } from '#facades/csagent';
import { ErrandError, type Follower, followJob, type Item } from '#protocol';
import type { CsagentFlags } from '../program.js';
import { createApprover, noteForbidden } from './approval.js';
import { parseCommand } from './commands.js';
import type { Conversation } from './host.js';
import { listenToKeyboard } from './keyboard.js';
import { note } from './output.js';
import { isExit } from './requests.js';
import { createView } from './view.js';

interface TurnOptions extends Pick<CsagentFlags, 'task' | 'quiet'> {
  /** Someone is at the keyboard, and what they type goes to the job. */
  isAttended: boolean;
  /** Cancels the job. */
  signal: AbortSignal;
}

interface TurnEnd {
  isCompleted: boolean;
  /** `exit` was typed meanwhile. */
  isLast: boolean;
}

/** Runs one request. A line that is finished after the job has ended starts another, which is shown too. */
export async function takeTurn(
  conversation: Conversation,
  prompt: string,
  { task, quiet, isAttended, signal }: TurnOptions,
): Promise<TurnEnd> {
  const end = { isCompleted: false, isLast: false };
  const { host, session, model } = conversation;
  const { errand } = host;
  const request = { ...host.jobFields, prompt, session, model };
  const first = await submitWithTask(errand, request, task).catch(showRefusal);
  if (!first) return end;
  conversation.session = first.job.session;
  const followers: SubmittedJob['follow'][] = [first.follow];
  let latest = first.job.id;

  async function steer(line: string): Promise<void> {
    if (isExit(line)) {
      end.isLast = true;
      return note('errand leaves after this turn.');
    }
    if (parseCommand(line)) return note('A command works only between turns.');
    const interrupt = line.startsWith('!');
    const text = interrupt ? line.slice(1).trim() || 'Stop.' : line;
    const job = await errand.jobs.message(latest, { text, interrupt }).catch(showRefusal);
    if (!job || job.id === latest) return;
    latest = job.id;
    followers.push((follower) => followJob(errand.jobs, job.id, follower));
  }

  const approve = createApprover(host.approvals);
  for (const follow of followers) {
    const view = createView({ isTurn: true, quiet });
    const listener = { onOpen: view.makeRoom, onLine: steer, signal };
    const keyboard = isAttended ? listenToKeyboard(listener) : undefined;
    const ask: Follower['ask'] =
      keyboard && approve ? (...question) => keyboard.lend(() => approve(...question)) : approve;
    let lastReply: Conversation['turns'][number]['lastReply'];
    const onItem = async (item: Item): Promise<void> => {
      if (item.type === 'reply')
        lastReply = { usage: item.usage, contextTokens: item.contextTokens };
      await keyboard?.idle();
      view(item);
    };
    const ended = await follow({ cancel: signal, onItem, ask, onForbidden: noteForbidden })
      .finally(() => (view.close(), keyboard?.close()))
      .catch(showRefusal);
    end.isCompleted = ended?.job.status === 'completed';
    if (ended) conversation.turns.push({ usage: ended.job.usage, lastReply });
    else note(`The job may still be running. Try: errand watch ${latest}`);
  }
  return end;
}

function showRefusal(error: unknown): undefined {
  if (!(error instanceof ErrandError)) throw error;
  note(`Error: ${error.message}`);
  return undefined;
}
