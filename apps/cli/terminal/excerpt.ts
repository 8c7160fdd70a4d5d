// The few lines that are shown of a long output.
import { countOf, oneLine } from '#base';
import type { Call } from '#protocol';
import { lastFrame } from './printer.js';

const LINE_CHARS = 160;
const LINES = 6;
/** Of a command's lines, this many are its last ones, which say how it went. */
const LAST_LINES = 4;

/** `isCut` says that the output is itself only a part. */
export function excerpt(output: string, { last = 0, isCut = false } = {}): string {
  const lines = output.trimEnd().split('\n');
  const hidden = lines.length - LINES;
  if (hidden > 1) {
    const remark = `… ${isCut ? 'over ' : ''}${countOf(hidden, 'more line')}`;
    lines.splice(LINES - last, hidden, remark);
  }
  return lines.map((line) => `  ${cutLine(lastFrame(line))}`).join('\n');
}

export function excerptResult({ kind, output, details }: Call): string {
  return excerpt(output, { last: kind === 'execute' ? LAST_LINES : 0, isCut: details.truncated });
}

/** Why a call failed, on one line. A command says that at its end. */
export function explainFailure({ kind, output }: Call): string {
  const lines = output.trimEnd().split('\n');
  return oneLine((kind === 'execute' ? lines.slice(-2) : lines).join(' '), LINE_CHARS);
}

function cutLine(line: string): string {
  if (line.length <= LINE_CHARS) return line;
  const rest = countOf(line.length - LINE_CHARS, 'more character');
  return `${line.slice(0, LINE_CHARS).toWellFormed()}… (${rest})`;
}
