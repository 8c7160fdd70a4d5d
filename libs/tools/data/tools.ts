import { z } from 'zod';
import { decodeText } from '#base/disk';
import { readFile } from '#workspace';
import { defineBuiltIn } from '../define.js';
import { isBinary } from '../files/content.js';
import { select, show } from './value.js';

const MAX_FILE_BYTES = 1024 * 1024;
const MAX_TEXT_CHARS = 512_000;

const query = z.string().max(1000).default('').describe('A path such as a.b[0].c');

const FileInput = z.object({ path: z.string(), query });
const TextInput = z.object({
  output: z.string().max(MAX_TEXT_CHARS),
  format: z.enum(['auto', 'json', 'keyvalue', 'csv']).default('auto'),
  query,
});

export const readJsonTool = defineBuiltIn({
  name: 'read_json',
  description: 'Read a JSON file, or query one field or value in it.',
  input: FileInput,
  kind: 'read',
  subject: 'path',
  readOnly: true,
  run: (input, { workspace, signal }) =>
    readFile(workspace, input.path, async (file, { path, stats }) => {
      if (stats.size > MAX_FILE_BYTES)
        throw new Error('the file is over 1 MB. Use sh or search_files on it.');
      const bytes = await file.readFile({ signal });
      if (isBinary(bytes)) throw new Error('the file is binary. Use sh to inspect it.');
      const { parseAs } = await import('./formats.js');
      const value = parseAs('json', decodeText(bytes, 'utf-8'));
      return {
        status: 'ok',
        output: show(select(value, input.query)),
        file: path,
        details: { bytes: stats.size },
      };
    }),
});

export const parseOutputTool = defineBuiltIn({
  name: 'parse_output',
  description:
    "Parse text, such as a command's output, into JSON data and query it. Takes JSON, key=value lines, or a CSV table with a header.",
  input: TextInput,
  subject: 'query',
  readOnly: true,
  async run(input) {
    const { parseAs } = await import('./formats.js');
    const value = parseAs(input.format, input.output.replace(/^\uFEFF/, ''));
    return { status: 'ok', output: show(select(value, input.query)) };
  },
});
