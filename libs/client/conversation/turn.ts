import { unlessAborted } from '#base';
import { ErrandError } from '../errors.js';
import type { AgentEvent, AgentOptions, Ending, Permission, Turn, TurnResult } from './types.js';

const CANCEL_SECONDS = 30;

export interface RunningTurn {
  result: Promise<TurnResult>;
  cancel: () => void;
}

/** What a turn is on every transport: its text so far, its permissions, and a cancel with a limit. */
export function startTurn(
  run: (turn: Turn) => Promise<Ending>,
  onPermission: AgentOptions['onPermission'],
  onEvent: (event: AgentEvent) => void,
): RunningTurn {
  const cancelled = new AbortController();
  const abandoned = new AbortController();
  let text = '';
  let hasEnded = false;
  let patience: NodeJS.Timeout | undefined;

  const turn: Turn = {
    cancelled: cancelled.signal,
    abandoned: abandoned.signal,
    emit(event) {
      if (event.type === 'text') text += event.text;
      onEvent(event);
    },
    retract(characters) {
      text = text.slice(0, Math.max(0, text.length - characters));
      onEvent({ type: 'text_reset', text });
    },
    async permit(call, wanted) {
      const signal = AbortSignal.any([wanted, cancelled.signal]);
      if (!onPermission || signal.aborted) return 'reject';
      const ask = async (): Promise<Permission> => onPermission(call, { signal });
      // A function that forgets to answer has not allowed anything.
      return (await unlessAborted(ask(), signal).catch(() => undefined)) ?? 'reject';
    },
  };

  function cancel(): void {
    if (hasEnded || cancelled.signal.aborted) return;
    const message = `The turn did not stop within ${CANCEL_SECONDS} s of its cancel.`;
    patience = setTimeout(
      () => abandoned.abort(new ErrandError('timeout', message)),
      CANCEL_SECONDS * 1000,
    );
    cancelled.abort();
  }

  const result = unlessAborted(run(turn), abandoned.signal)
    .then((ending) => ({ text, ...ending }))
    .finally(() => {
      hasEnded = true;
      clearTimeout(patience);
    });
  return { result, cancel };
}
