import { z } from 'zod';
import type { Tool } from '#agent';
import { shorten } from '#base';
import { imageTypeOf } from '#protocol';
import { readFile } from '#workspace';
import { defineTool, MAX_RESULT_CHARS } from './define.js';
import { readImage, readStart } from './images.js';
import { BinaryFileError, readLines } from './lines.js';
import { isPdf, readPdf } from './pdf.js';
import type { Shell } from './program.js';

const MAX_LINES = 2000;
/** Enough to tell an image or a PDF. */
const HEAD_BYTES = 1024;

const Input = z.object({
  path: z.string(),
  offset: z.int().min(0).optional().describe('First line, from 1'),
  limit: z.int().min(1).optional().describe('Number of lines'),
});

export function readFileTool(shell: Shell): Tool {
  return defineTool({
    name: 'read_file',
    description: 'Read a text file, PDF or image.',
    input: Input,
    readOnly: true,
    run: ({ path, offset = 1, limit = MAX_LINES }, { signal }) =>
      readFile(shell.workspace, path, async (file, facts) => {
        const head = (await readStart(file, HEAD_BYTES)).toString('latin1');
        const imageType = imageTypeOf(head);
        if (imageType) return readImage(file, imageType, facts.path, facts.stats.size);
        const first = Math.max(offset, 1);
        const count = Math.min(limit, MAX_LINES);
        if (isPdf(head)) return readPdf(shell, facts.path, first, count, signal);
        try {
          const lines = readLines(file, MAX_RESULT_CHARS, signal);
          const output = await excerpt(lines, first, count);
          return { status: 'ok', output, file: facts.path };
        } catch (error) {
          if (!(error instanceof BinaryFileError)) throw error;
          const output = `Error: ${JSON.stringify(path)} is a binary file of ${facts.stats.size} bytes. Use sh to inspect it.`;
          return { status: 'error', output };
        }
      }),
  });
}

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
