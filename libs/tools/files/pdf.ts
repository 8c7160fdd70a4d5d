import type { ToolResult } from '#agent';
import type { Shell } from '../host.js';
import { commandOutcome, runScript } from '../shell/command.js';

const SIGNATURE = /^(\xEF\xBB\xBF)?\s*%PDF-\d/;
/** Less than what the sandbox keeps of a command's output, so that nothing in it is dropped. */
const WINDOW_BYTES = 16_000;

const EXTRACT = `text=$(pdftotext -q -layout -enc UTF-8 "./$1" -) || exit
printf '%s\\n' "$text" | tr -d '\\f' | tail -n "+$2" 2>/dev/null | head -c ${WINDOW_BYTES}`;

/** `head` is the file's first bytes, as Latin-1. */
export function isPdf(head: string): boolean {
  return SIGNATURE.test(head);
}

/** Up to `count` lines of a PDF's text, from line `first`. */
export async function readPdf(
  shell: Shell,
  path: string,
  first: number,
  count: number,
  signal: AbortSignal,
): Promise<ToolResult> {
  const args = [path, String(first)];
  const result = await runScript(shell, { needs: 'pdftotext', script: EXTRACT, args }, signal);
  if (result.stopped) return commandOutcome(result, shell.commandSeconds);
  if (result.exitCode !== 0)
    throw new Error('the PDF is damaged or needs a password. Ask the user for another copy.');
  return { status: 'ok', output: excerpt(result.output, first, count), file: path };
}

function excerpt(window: string, first: number, count: number): string {
  const isCut = Buffer.byteLength(window) >= WINDOW_BYTES;
  if (!isCut && window.trim() === '') {
    return first > 1
      ? `(the PDF has no text from line ${first} on)`
      : '(the PDF has no text, and may be a scan. With sh, pdftoppm -png makes images of its pages)';
  }
  const whole = window.split('\n').slice(0, -1);
  if (whole.length === 0)
    return `${window}…\n[Line ${first} is cut here. Read on with offset ${first + 1}.]`;
  const shown = whole.slice(0, count);
  const more = isCut || shown.length < whole.length;
  return `${shown.join('\n')}\n${more ? `[More follows. Read on with offset ${first + shown.length}.]` : ''}`;
}
