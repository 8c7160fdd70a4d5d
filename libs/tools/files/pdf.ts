// Takes a window of a PDF's text from pdftotext.
import { createInterface } from 'node:readline';
import { onAbort } from '#base';
import { type CommandResult, IS_WINDOWS } from '#sandbox';
import { type CallContext, limitTime } from '../define.js';
import { requireFound } from '../shell/command.js';

/** Less than what the sandbox keeps of a command's output, so that nothing in it is dropped. */
export const PDF_WINDOW_BYTES = 16_000;

const PDF_TO_TEXT = 'pdftotext -q -layout -enc UTF-8 -eol unix';
const CUT_WINDOW = `text=$(${PDF_TO_TEXT} "./$1" -) || exit
printf '%s\\n' "$text" | tr -d '\\f' | tail -n "+$2" 2>/dev/null | head -c ${PDF_WINDOW_BYTES}`;

/** The text from line `first` on. Where there is a shell, the sandbox bears the cost of a long one. */
export async function extractPdfText(
  context: CallContext,
  path: string,
  first: number,
): Promise<CommandResult> {
  const { run, workspace, commandSeconds: seconds, signal } = context;
  const command = ['/bin/sh', '-c', CUT_WINDOW, 'sh', path, String(first)];
  const message = `pdftotext timed out after ${seconds} s.`;
  const result = IS_WINDOWS
    ? limitTime({ seconds, message }, signal, (limited) =>
        streamPdfText({ ...context, signal: limited }, path, first),
      )
    : run({ command, workspace: workspace.root, seconds, signal });
  return requireFound('pdftotext', await result);
}

export async function streamPdfText(
  { open, workspace, signal }: Pick<CallContext, 'open' | 'workspace' | 'signal'>,
  path: string,
  first: number,
): Promise<CommandResult> {
  const command = [...PDF_TO_TEXT.split(' '), `./${path}`, '-'];
  const reader = await open({ command, workspace: workspace.root });
  const unlink = onAbort(signal, () => reader.kill());
  reader.stderr.resume();
  let text = '';
  let number = 0;
  for await (const line of createInterface({ input: reader.stdout })) {
    if (++number >= first && text.length < PDF_WINDOW_BYTES)
      text += `${line.replaceAll('\f', '')}\n`;
  }
  const exit = await reader.exited.finally(unlink);
  signal.throwIfAborted();
  return { ...exit, output: Buffer.from(text).toString('utf8', 0, PDF_WINDOW_BYTES) };
}
