import { oneLine, randomId } from '#base';
import { failure, type JsonObject, type LabelledCall, type Outcome } from '#protocol';
import type { RunState } from './fold.js';
import { callsIn, ModelError, type Reply, type ReplyListener, type Spent } from './model.js';
import { OutageError, stall } from './outage.js';
import { askUntilAccepted } from './refusal.js';
import { nextRequest } from './request.js';
import { resetStep, type Run, type Stalled } from './run.js';
import { makeRoom } from './shrink.js';

/** Nine letters and digits is the one form of call id that every server takes. */
const CALL_ID_LENGTH = 9;
const SUBJECT_CHARS = 200;

type FittedReply = Reply & { window: number };

/** Asks the model once and records its reply. Returns a halt only if the model failed. */
export async function takeStep(run: Run): Promise<Outcome | Stalled | undefined> {
  const { log, signal } = run;
  if (log.state.awaitingReply) {
    resetStep(log, explainRestart(log.state));
  } else {
    log.append({ type: 'step.started', data: { step: log.state.step + 1, max: run.limits.steps } });
  }
  try {
    recordReply(run, await askWithinWindow(run));
    return undefined;
  } catch (error) {
    if (signal.aborted) return undefined;
    if (error instanceof OutageError) return stall(log, error, run.limits);
    if (error instanceof ModelError) return failure('model_error', error.message, error.retryable);
    throw error;
  }
}

function explainRestart({ inOutage, steering }: RunState): string {
  if (inOutage) return 'the model was unavailable';
  return steering.delivered > steering.read ? 'a message has come' : 'the job resumed';
}

async function askWithinWindow(run: Run): Promise<FittedReply> {
  await run.beforeStep?.();
  const { model } = nextRequest(run);
  await makeRoom(run, model);
  const window = await run.model.findWindow(model, run.signal);
  return { ...(await askUntilAccepted(run, () => askAloud(run))), window };
}

/** Sends the next request, and logs its reply as it streams. */
async function askAloud(run: Run): Promise<Reply> {
  const { log, model, signal } = run;
  const { step } = log.state;
  let spent: Spent | undefined;
  function reset(reason: string): void {
    resetStep(log, reason, spent);
    spent = undefined;
  }
  // The cost of an attempt goes with the reset before the next one, but there may be no next one.
  function recordSpent(): void {
    if (spent) reset('the reply was of no use');
  }
  const listener: ReplyListener = {
    onText: (text) => log.append({ type: 'text.delta', data: { step, text } }),
    onReasoning: (text) => log.append({ type: 'reasoning.delta', data: { step, text } }),
    onRetry: reset,
    onDiscard(discarded) {
      recordSpent();
      spent = discarded;
    },
    onWarning: (code, message) => log.append({ type: 'warning', data: { code, message } }),
  };
  return model.reply(nextRequest(run), listener, signal).finally(recordSpent);
}

function recordReply({ log, history, findTool }: Run, reply: FittedReply): void {
  // Some servers send no ids, and some count from zero in every reply.
  const taken = new Set([...history, ...log.state.messages].flatMap(callsIn).map(({ id }) => id));
  const defects = new Map<string, string>();
  const extras = new Map<string, JsonObject>();
  const calls = reply.calls.map(({ defect, extra_content, ...call }): LabelledCall => {
    const id = call.id === '' || taken.has(call.id) ? randomId(CALL_ID_LENGTH) : call.id;
    taken.add(id);
    if (defect !== undefined) defects.set(id, defect);
    if (extra_content) extras.set(id, extra_content);
    const { kind = 'other', subject: describe } = findTool(call.name) ?? {};
    const subject = describe?.(call.arguments);
    return { ...call, id, kind, subject: subject && oneLine(subject, SUBJECT_CHARS) };
  });
  const { text, model, usage, reasoning, window } = reply;
  log.append({
    type: 'model.replied',
    data: { step: log.state.step, text, model, tool_calls: calls, usage, context_tokens: window },
    private: {
      defects: Object.fromEntries(defects),
      extras: Object.fromEntries(extras),
      reasoning,
    },
  });
  if (reply.truncated) {
    const message = "The reply was cut off at the model's output limit.";
    log.append({ type: 'warning', data: { code: 'reply_truncated', message } });
  }
}
