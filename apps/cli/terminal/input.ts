import { createInterface } from 'node:readline';

/** Lines that come this close together were pasted. */
const PASTE_MS = 30;

export type Typed =
  | { kind: 'line'; text: string }
  | { kind: 'interrupt'; wasEmpty: boolean }
  | { kind: 'end' };

export function canAsk(): boolean {
  return process.stdin.isTTY && process.stderr.isTTY;
}

/**
 * Reads one input, of several lines if they were pasted. The terminal is raw only meanwhile, so at
 * other times Ctrl-C is a signal. `history` has the newest first.
 */
export function readLine(
  prompt: string,
  { history = [], signal }: { history?: string[]; signal: AbortSignal },
): Promise<Typed> {
  const { stdin: input, stderr: output } = process;
  const historySize = history.length;
  const reader = createInterface({
    input,
    output,
    prompt,
    history: [...history],
    historySize,
    signal,
  });
  const lines: string[] = [];
  let typed: Typed = { kind: 'end' };
  let timer: NodeJS.Timeout | undefined;
  const finish = (result: Typed): void => {
    typed = result;
    reader.close();
  };
  reader.on('line', (line) => {
    lines.push(line);
    reader.setPrompt('');
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (reader.line === '') finish({ kind: 'line', text: lines.join('\n') });
    }, PASTE_MS);
  });
  reader.on('SIGINT', () => finish({ kind: 'interrupt', wasEmpty: reader.line === '' }));
  // Readline stays paused after Ctrl-Z and fg.
  reader.on('SIGCONT', () => reader.prompt(true));
  reader.prompt();
  return new Promise((resolve) =>
    reader.once('close', () => {
      clearTimeout(timer);
      if (typed.kind !== 'line') output.write('\n');
      resolve(typed);
    }),
  );
}

/** Does what Ctrl-C does while the terminal is not raw. */
export function interrupt(): void {
  // On Windows, a signal that a process sends to itself ends it without calling its listeners.
  if (!process.emit('SIGINT', 'SIGINT')) process.kill(process.pid, 'SIGINT');
}

/**
 * Drops what was typed before a question was shown, which is not its answer. Gives false if the
 * question is no longer wanted: that input held a Ctrl-C, or the signal has aborted.
 */
export function discardTypeAhead(signal: AbortSignal): Promise<boolean> {
  const { stdin } = process;
  return new Promise((resolve) => {
    // An abort must free the terminal at once, because the next prompt may follow right away.
    const finish = (isWanted: boolean): void => {
      clearTimeout(timer);
      clearImmediate(immediate);
      signal.removeEventListener('abort', withdraw);
      stdin.off('data', watch).pause().setRawMode(false);
      resolve(isWanted);
    };
    const withdraw = (): void => finish(false);
    const watch = (keys: Buffer): void => {
      if (!keys.includes('\u0003')) return;
      withdraw();
      interrupt();
    };
    // On a busy machine the timer can be due before the input was ever polled. An immediate cannot.
    const timer = setTimeout(() => (immediate = setImmediate(finish, true)), PASTE_MS);
    let immediate: NodeJS.Immediate | undefined;
    signal.addEventListener('abort', withdraw);
    stdin.setRawMode(true).on('data', watch).resume();
  });
}
