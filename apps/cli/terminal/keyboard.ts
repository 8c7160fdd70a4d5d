// The keyboard during a turn: the first key opens a line, and what is typed there goes to the job.
import { onAbort } from '#base';
import { interrupt, readLine } from './input.js';
import { pauseLive } from './live.js';
import { paint } from './output.js';

const CTRL_C = '\u0003';

export interface Keyboard {
  /** Resolves when no line is being typed, so that output does not run into it. */
  idle(): Promise<void>;
  /** Lends the keyboard to a question, once the line that is being typed is finished. */
  lend<T>(ask: () => Promise<T>): Promise<T>;
  /** Stops listening, once the line that is being typed has been handled. */
  close(): Promise<void>;
}

interface Listener {
  /** Is called before the prompt is shown. */
  onOpen: () => void;
  onLine: (text: string) => Promise<void>;
  /** Closes the keyboard, and gives up the line that is being typed. */
  signal: AbortSignal;
}

export function listenToKeyboard({ onOpen, onLine, signal }: Listener): Keyboard {
  const { stdin } = process;
  /** Lines and questions take turns. */
  let turns: Promise<unknown> = Promise.resolve();
  let typing = Promise.resolve();
  let isClosed = false;

  function listen(): void {
    if (!isClosed) stdin.setRawMode(true).on('data', onKeys).resume();
  }

  function stopListening(): void {
    stdin.off('data', onKeys).pause().setRawMode(false);
  }

  function inTurn<T>(use: () => Promise<T>): Promise<T> {
    const used = turns.then(() => {
      stopListening();
      return use().finally(listen);
    });
    turns = used.catch(() => undefined);
    return used;
  }

  function onKeys(keys: Buffer): void {
    if (keys.includes(CTRL_C)) return interrupt();
    stdin.pause().unshift(keys);
    typing = inTurn(takeLine);
  }

  async function takeLine(): Promise<void> {
    onOpen();
    const typed = await pauseLive(() =>
      readLine(paint('bold', 'say> ', process.stderr), { signal }),
    );
    if (typed.kind === 'interrupt' && typed.wasEmpty) interrupt();
    if (typed.kind === 'line' && typed.text.trim()) await onLine(typed.text.trim());
  }

  async function close(): Promise<void> {
    isClosed = true;
    await turns;
    stopListening();
  }

  listen();
  const unlink = onAbort(signal, () => void close());
  return { idle: () => typing, lend: inTurn, close: () => close().finally(unlink) };
}
