export interface Edit {
  old_string: string;
  new_string: string;
}

/**
 * Works on bytes, so that whatever lies outside an edit stays as it was: a byte order mark, another
 * encoding, mixed line endings. LF and CRLF match each other, and new text takes the ending in use.
 */
export function applyEdits(file: Buffer, edits: Edit[]): Buffer {
  // In Latin-1 every byte is one character.
  const edited = edits.reduce(
    (text, edit, index) => applyEdit(text, edit, `edit ${index + 1}`),
    file.toString('latin1'),
  );
  return Buffer.from(edited, 'latin1');
}

function applyEdit(text: string, edit: Edit, label: string): string {
  const refuse = (why: string): Error =>
    new Error(`${label}: old_string ${why} Nothing was changed.`);
  const wanted = asBytes(edit.old_string);
  if (wanted === '') throw refuse('is empty.');
  const plain = text.replaceAll('\r\n', '\n');
  const found = plain.indexOf(wanted);
  if (found < 0) throw refuse('was not found. Read the file and copy the text exactly.');
  if (plain.includes(wanted, found + 1))
    throw refuse('occurs more than once. Add lines around it.');

  const start = advance(text, 0, found);
  const end = advance(text, start, wanted.length);
  const nextBreak = text.indexOf('\n', start);
  const nearestBreak = nextBreak >= 0 ? nextBreak : text.lastIndexOf('\n');
  const ending = text[nearestBreak - 1] === '\r' ? '\r\n' : '\n';
  return text.slice(0, start) + asBytes(edit.new_string).replaceAll('\n', ending) + text.slice(end);
}

export function asBytes(text: string): string {
  return Buffer.from(text.replaceAll('\r\n', '\n')).toString('latin1');
}

/** The place `count` characters after `from`, where CRLF counts as one. */
function advance(text: string, from: number, count: number): number {
  let at = from;
  for (let left = count; left > 0; left--) at += text[at] === '\r' && text[at + 1] === '\n' ? 2 : 1;
  return at;
}
