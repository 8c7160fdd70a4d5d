import { z } from 'zod';
import { shorten } from '#base';
import { imageTypeOf } from '#protocol';
import { readFile } from '#workspace';
import { defineBuiltIn, MAX_RESULT_CHARS } from '../define.js';
import { readImage, readStart } from './images.js';
import { isPdf, readPdf } from './pdf.js';
import { BinaryFileError, readLines } from './text.js';

const MAX_LINES = 2000;
/** Enough to tell an image or a PDF. */
const HEAD_BYTES = 1024;

const Input = z.object({
  path: z.string(),
  offset: z.int().min(0).optional().describe('First line, from 1'),
  limit: z.int().min(1).optional().describe('Number of lines'),
});

export const readFileTool = defineBuiltIn({
  name: 'read_file',
  description: 'Read a text file, PDF or image.',
  input: Input,
  kind: 'read',
  subject: 'path',
  readOnly: true,
  run: ({ path, offset = 1, limit = MAX_LINES }, context) =>
    readFile(context.workspace, path, async (file, facts) => {
      const details = { path: facts.path, bytes: facts.stats.size };
      const head = (await readStart(file, HEAD_BYTES)).toString('latin1');
      const imageType = imageTypeOf(head);
      if (imageType) return { ...(await readImage(file, imageType, details)), details };
      const first = Math.max(offset, 1);
      const count = Math.min(limit, MAX_LINES);
      if (isPdf(head)) {
        return { details, ...(await readPdf(context, facts.path, first, count, context.signal)) };
      }
      try {
        const lines = readLines(file, MAX_RESULT_CHARS, context.signal);
        const output = await excerpt(lines, first, count);
        return { status: 'ok', output, file: facts.path, details };
      } catch (error) {
        if (!(error instanceof BinaryFileError)) throw error;
        const output = `Error: ${JSON.stringify(path)} is a binary file of ${details.bytes} bytes. Use sh to inspect it.`;
        return { status: 'error', output, details };
      }
    }),
});

async function excerpt(
  batches: AsyncIterable<string[]>,
  first: number,
  limit: number,
): Promise<string> {
  let text = '';
  let number = 0;
  for await (const lines of batches) {
    for (const line of lines) {
      if (++number < first) continue;
      if (number === first && line.length > MAX_RESULT_CHARS) {
        return `${shorten(line, MAX_RESULT_CHARS)}\n[Line ${number} is cut here; use sh for the rest of it. Read on with offset ${number + 1}.]`;
      }
      if (number === first + limit || text.length + line.length > MAX_RESULT_CHARS) {
        return `${text}[More follows. Read on with offset ${number}.]`;
      }
      text += line;
    }
  }
  if (number === 0) return '(empty file)';
  return number < first ? `(the file has only ${number} lines)` : text;
}
