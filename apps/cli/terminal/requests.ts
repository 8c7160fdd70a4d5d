import { appendFile, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { stateFolder } from '#local';
import { canAsk, readLine } from './input.js';
import { note, paint } from './output.js';

const MAX_HISTORY = 1000;

/** Like every command with a slash, `/exit` counts only when it is typed. */
export function isExit(line: string): boolean {
  return /^(exit|quit)$/i.test(canAsk() ? line.replace(/^\//, '') : line);
}

/** Gives what the user types, or the lines of a pipe, up to `exit`. */
export async function* readRequests(signal: AbortSignal): AsyncGenerator<string> {
  const lines = canAsk() ? typedLines(signal) : createInterface({ input: process.stdin, signal });
  for await (const line of lines) {
    const request = line.trim();
    if (signal.aborted || isExit(request)) return;
    if (request !== '') yield request;
  }
}

async function* typedLines(signal: AbortSignal): AsyncGenerator<string> {
  const file = join(stateFolder(), 'history');
  const history = await readHistory(file);
  while (!signal.aborted) {
    note('');
    const typed = await readLine(paint('bold', '> ', process.stderr), { history, signal });
    if (typed.kind === 'end') return;
    if (typed.kind === 'interrupt') {
      if (typed.wasEmpty) note('(exit or Ctrl-D leaves)');
      continue;
    }
    // As in a shell, a leading space keeps a line out of the history.
    if (/^\S.*$/.test(typed.text) && typed.text !== history[0]) {
      history.unshift(typed.text);
      await appendFile(file, `${typed.text}\n`, { mode: 0o600 }).catch(() => undefined);
    }
    yield typed.text;
  }
}

/** Gives the newest first. A history that cannot be kept is no reason to stop. */
async function readHistory(file: string): Promise<string[]> {
  const all = (await readFile(file, 'utf8').catch(() => '')).split(/\r?\n/).filter(Boolean);
  const kept = all.slice(-MAX_HISTORY);
  if (kept.length < all.length)
    await writeFile(file, `${kept.join('\n')}\n`).catch(() => undefined);
  return kept.toReversed();
}
