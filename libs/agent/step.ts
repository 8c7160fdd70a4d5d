import { failure, type Outcome, type ToolCall } from '#protocol';
import { startOf } from './fold.js';
import { randomId } from './random-id.js';
import { type Log, type Message, ModelError, type Reply, type Run } from './types.js';

/** Nine letters and digits is the one form of call id that every server takes. */
const CALL_ID_LENGTH = 9;

/** Asks the model once and records its reply. Returns an outcome only if the model failed. */
export async function takeStep(run: Run): Promise<Outcome | undefined> {
  const { log, signal } = run;
  if (log.state.awaitingReply) {
    log.append({ type: 'step.reset', data: { step: log.state.step, reason: 'the job resumed' } });
  } else {
    log.append({ type: 'step.started', data: { step: log.state.step + 1, max: run.limits.steps } });
  }
  const { step } = log.state;
  const { model, instructions, tools } = startOf(log.state);
  const messages = [...run.history, ...log.state.messages];
  try {
    const reply = await run.model.reply(
      { model, instructions, tools, messages },
      {
        onText: (text) => log.append({ type: 'text.delta', data: { step, text } }),
        onReasoning: (text) => log.append({ type: 'reasoning.delta', data: { step, text } }),
        onRetry: (reason) => log.append({ type: 'step.reset', data: { step, reason } }),
      },
      signal,
    );
    recordReply(log, reply, messages);
    return undefined;
  } catch (error) {
    if (signal.aborted) return undefined;
    if (error instanceof ModelError) return failure('model_error', error.message, error.retryable);
    throw error;
  }
}

function recordReply(log: Log, reply: Reply, conversation: Message[]): void {
  // Some servers send no ids, and some count from zero in every reply.
  const taken = new Set(conversation.flatMap(callIds));
  const defects = new Map<string, string>();
  const calls = reply.calls.map(({ defect, ...call }): ToolCall => {
    const id = call.id === '' || taken.has(call.id) ? randomId(CALL_ID_LENGTH) : call.id;
    taken.add(id);
    if (defect !== undefined) defects.set(id, defect);
    return { ...call, id };
  });
  const { text, model, usage } = reply;
  log.append({
    type: 'model.replied',
    data: { step: log.state.step, text, model, tool_calls: calls, usage },
    private: { defects: Object.fromEntries(defects) },
  });
  if (reply.truncated) {
    const message = "The reply was cut off at the model's output limit.";
    log.append({ type: 'warning', data: { code: 'reply_truncated', message } });
  }
}

function callIds(message: Message): string[] {
  return message.role === 'assistant' ? (message.tool_calls ?? []).map(({ id }) => id) : [];
}
