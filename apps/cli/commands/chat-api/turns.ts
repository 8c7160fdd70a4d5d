import { Readable } from 'node:stream';
import { messageOf } from '#base';
import type { Conversation } from '#facades/csagent';
import { type Action, type ActionAnswer, type JobEvent, type JobRequest, Refusal } from '#protocol';
import type { CsagentOptions } from '../csagent/options.js';
import type { Conversation as Runner } from '../../standalone/conversation.js';
import { updateSummary } from '../../standalone/update-summary.js';

const MAX_TURNS = 100;
const MAX_TIMER_MS = 2 ** 31 - 1;

export interface Turns extends Conversation {
  /** Cancels the turn that runs, and drops those that wait. */
  close: () => Promise<void>;
}

/** Runs requests one after the other, whether or not their clients stay. */
export function queueTurns(runner: Runner, options: CsagentOptions): Turns {
  const closing = new AbortController();
  const { signal } = closing;
  let line: Promise<unknown> = Promise.resolve();
  let length = 0;
  let pending: ((answer: ActionAnswer) => void) | undefined;

  function settle(answer: ActionAnswer): boolean {
    const answered = pending;
    pending = undefined;
    answered?.(answer);
    return answered !== undefined;
  }

  async function ask({ expires_at }: Action): Promise<ActionAnswer> {
    const expiry = setTimeout(
      () => settle({ decision: 'reject', reason: 'Nobody answered in time.' }),
      Math.min(Date.parse(expires_at) - Date.now(), MAX_TIMER_MS),
    ).unref();
    const answer = await new Promise<ActionAnswer>((resolve) => (pending = resolve));
    clearTimeout(expiry);
    return answer;
  }

  async function takeTurn(
    { prompt, images }: JobRequest,
    task: string | undefined,
    tell: (event: JobEvent) => void,
  ): Promise<void> {
    signal.throwIfAborted();
    const { model, dryRun: dry_run } = options;
    const { id } = await runner
      .run({ prompt, images, model, dry_run, task }, { onEvent: tell, ask, signal })
      .finally(() => (pending = undefined));
    // As with CSAgent, the summary is in the memory folder when the stream closes.
    const message = options.distill ? await updateSummary(runner, signal) : undefined;
    if (message === undefined) return;
    const at = new Date().toISOString();
    tell({ id: 0, type: 'warning', job: id, at, data: { code: 'summary', message } });
  }

  return {
    root: options.sandbox === 'none' ? options.workspace : '/workspace',
    async submit(request, task = options.task) {
      if (signal.aborted) throw new Refusal('unavailable', 'The server is closing.');
      if (length >= MAX_TURNS) {
        throw new Refusal('quota_exceeded', `${MAX_TURNS} requests are in line already.`);
      }
      length++;
      const events = new Readable({ objectMode: true, read: () => undefined });
      const turn = line.then(() => takeTurn(request, task, (event) => events.push(event)));
      line = turn
        .catch(() => undefined)
        .then(() => {
          length--;
          events.push(null);
        });
      return (async function* () {
        const told: AsyncIterable<JobEvent> = events;
        yield* told;
        await turn.catch((error: unknown) => {
          throw new Refusal('internal', messageOf(error));
        });
      })();
    },
    confirm: async (allowed) => settle({ decision: allowed ? 'allow' : 'reject' }),
    async close() {
      closing.abort(new Error('The server closed before this request ran.'));
      await line;
    },
  };
}
