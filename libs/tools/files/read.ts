import type { FileHandle } from 'node:fs/promises';
import { z } from 'zod';
import { shorten } from '#base';
import { MAX_IMAGE_BYTES } from '#protocol';
import { readFile } from '#workspace';
import { type CallContext, defineBuiltIn, MAX_RESULT_CHARS, type Outcome } from '../define.js';
import { findImageType, fitImage, reduceImage } from '../documents/images.js';
import { explain } from '../documents/process.js';
import { mayBeDocument, readDocument } from '../documents/read.js';
import { commandOutcome } from '../shell/command.js';
import { HEAD_BYTES, isBinary, type Lines, readLines } from './content.js';
import { explainEncoding } from './encoding.js';
import { extractPdfText, PDF_WINDOW_BYTES } from './pdf.js';

const MAX_LINES = 2000;
const PDF_SIGNATURE = /^(\xEF\xBB\xBF)?\s*%PDF-\d/;

export const readFileTool = defineBuiltIn({
  name: 'read_file',
  description: 'Read text, PDF, Office, mail or image.',
  input: z.object({
    path: z.string(),
    offset: z.int().min(0).optional().describe('First line, from 1'),
    limit: z.int().min(1).optional().describe('Number of lines'),
  }),
  kind: 'read',
  readOnly: true,
  run: ({ path, offset = 1, limit = MAX_LINES }, context) =>
    readFile(context.workspace, path, async (file, facts) => {
      const { size } = facts.stats;
      const details = { path: facts.path, bytes: size };
      const head = await readStart(file, HEAD_BYTES);
      const type = findImageType(head);
      if (type)
        return { details, ...(await readImage(context, file, { path: facts.path, size, type })) };
      const first = Math.max(offset, 1);
      const count = Math.min(limit, MAX_LINES);
      if (isPdf(head)) return { details, ...(await readPdf(context, facts.path, first, count)) };
      if (mayBeDocument(facts.path, head)) {
        const source = { fd: file.fd, size, name: facts.path };
        const page = await readDocument(context, source, { first, count });
        if (page) return { ...page, file: facts.path, details };
      }
      if (isBinary(head)) {
        const output = `Error: ${JSON.stringify(path)} is a binary file of ${size} bytes. Use sh to inspect it.`;
        return { status: 'error', output, details };
      }
      const lines = readLines(file, { first, maxChars: MAX_RESULT_CHARS }, context.signal);
      return { ...(await excerpt(lines, first, count)), file: facts.path, details };
    }),
});

async function readImage(
  context: CallContext,
  file: FileHandle,
  { path, size, type }: { path: string; size: number; type: string },
): Promise<Outcome> {
  const image = `${JSON.stringify(path)} is an image (image/${type}, ${size} bytes)`;
  // A large file never enters the worker's memory.
  const fitting =
    size > MAX_IMAGE_BYTES
      ? reduceImage(context, { fd: file.fd, size })
      : fitImage(context, await readStart(file, size));
  const { url, reducedTo } = await fitting.catch(
    explain((why) => `${image} that cannot be scaled down: ${why}. Use sh to shrink it.`),
  );
  const note = reducedTo
    ? ` It is reduced to ${reducedTo.width}x${reducedTo.height} here. For fine detail, crop it with sh.`
    : '';
  return { output: `${image}.${note}`, file: path, image: url };
}

/** Leaves the read position alone. */
async function readStart(file: FileHandle, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, 0);
  return buffer.subarray(0, bytesRead);
}

async function excerpt(
  batches: AsyncIterable<Lines>,
  first: number,
  limit: number,
): Promise<Outcome> {
  let text = '';
  let note = '';
  let number = 0;
  for await (const { skipped, lines, encoding } of batches) {
    number = skipped;
    for (const line of lines) {
      if (++number < first) continue;
      const isLong = text.length + line.length > MAX_RESULT_CHARS;
      if (number > first && (isLong || number === first + limit)) {
        return readOn(note + text, 'More follows.', number);
      }
      const caveat = explainEncoding(isLong ? line.slice(0, MAX_RESULT_CHARS) : line, encoding);
      if (caveat) note = `[${caveat}]\n`;
      if (isLong) {
        const why = `Line ${number} is cut here; use sh for the rest of it.`;
        return readOn(`${note}${shorten(line, MAX_RESULT_CHARS)}\n`, why, number + 1);
      }
      text += line;
    }
  }
  if (number === 0) return { output: '(empty file)' };
  return { output: number < first ? `(the file has only ${number} lines)` : note + text };
}

function readOn(shown: string, why: string, offset: number): Outcome {
  return { output: `${shown}[${why} Read on with offset ${offset}.]`, truncated: true };
}

export function isPdf(bytes: Buffer): boolean {
  return PDF_SIGNATURE.test(bytes.toString('latin1', 0, HEAD_BYTES));
}

/** Up to `count` lines of a PDF's text, from line `first`. */
async function readPdf(
  context: CallContext,
  path: string,
  first: number,
  count: number,
): Promise<Outcome> {
  const result = await extractPdfText(context, path, first);
  if (result.stopped) return commandOutcome(result, context.commandSeconds);
  if (result.exitCode !== 0)
    throw new Error('the PDF is damaged or needs a password. Ask the user for another copy.');
  return { ...excerptPdf(result.output, first, count), file: path };
}

function excerptPdf(window: string, first: number, count: number): Outcome {
  const isCut = Buffer.byteLength(window) >= PDF_WINDOW_BYTES;
  if (!isCut && window.trim() === '') {
    const output =
      first > 1
        ? `(the PDF has no text from line ${first} on)`
        : '(the PDF has no text, and may be a scan. With sh, pdftoppm -png makes images of its pages)';
    return { output };
  }
  const whole = window.split('\n').slice(0, -1);
  if (whole.length === 0) return readOn(`${window}…\n`, `Line ${first} is cut here.`, first + 1);
  const shown = whole.slice(0, count);
  const output = `${shown.join('\n')}\n`;
  const more = isCut || shown.length < whole.length;
  return more ? readOn(output, 'More follows.', first + shown.length) : { output };
}
