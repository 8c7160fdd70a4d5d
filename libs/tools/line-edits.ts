import { z } from 'zod';
import { asBytes } from './edits.js';

const BOM = '\xEF\xBB\xBF';

const text = z.string();
const line = z.int().min(1);

export const LineEdit = z.discriminatedUnion('op', [
  z.object({ op: z.literal('replace_line'), line, text }),
  z.object({ op: z.literal('insert_after'), line: z.int().min(0), text }),
  z.object({ op: z.literal('delete_line'), line }),
  z.object({ op: z.enum(['append', 'prepend']), text }),
  z.object({ op: z.literal('replace'), old: z.string().min(1), text }),
]);
type LineEdit = z.infer<typeof LineEdit>;

/** Lines count from 1. Works on bytes like `applyEdits`, and new lines take the file's ending. */
export function applyLineEdit(file: Buffer, edit: LineEdit, maxBytes: number): Buffer {
  const whole = file.toString('latin1');
  const mark = whole.startsWith(BOM) ? BOM : '';
  const body = whole.slice(mark.length);
  const ending = /\r?\n/.exec(body)?.[0] ?? '\n';
  const encode = (given: string): string => asBytes(given).replaceAll('\n', ending);

  if (edit.op === 'replace') {
    const parts = body.split(encode(edit.old));
    const added = encode(edit.text);
    if (parts.length === 1) throw new Error('the text was not found. Nothing was changed.');
    if ((parts.length - 1) * added.length > maxBytes) {
      throw new Error('the edit would add too much. Use sh to make it.');
    }
    return Buffer.from(mark + parts.join(added), 'latin1');
  }

  const unended = body !== '' && !body.endsWith('\n');
  const lines: string[] = (unended ? body + ending : body).match(/[^\n]*\n/g) ?? [];
  const at = 'line' in edit ? edit.line : edit.op === 'append' ? lines.length : 0;
  if (at > lines.length) {
    throw new Error(`the file has only ${lines.length} lines. Nothing was changed.`);
  }
  const added = 'text' in edit ? [encode(edit.text.replace(/\r?\n$/, '')) + ending] : [];
  const removed = edit.op === 'replace_line' || edit.op === 'delete_line' ? 1 : 0;
  lines.splice(at - removed, removed, ...added);
  const edited = lines.join('');
  return Buffer.from(mark + (unended ? edited.replace(/\r?\n$/, '') : edited), 'latin1');
}
