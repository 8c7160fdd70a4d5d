// Images go to the model with the message. Other files go to the workspace, and the message names them.
import { randomId } from '#base';
import { detectImageType, MAX_IMAGE_BYTES } from '#protocol';
import { client } from '../lib/api.js';
import { toDataUrl } from '../lib/data-url.js';
import { t } from './texts.js';
import type { Message } from './turn.js';

const MAX_ATTACHMENTS = 16;
const HEAD_BYTES = 1024;
const UTF16_MARK = /^(\xFF\xFE|\xFE\xFF)/;
const FILE_NOTE = /^\[Attached (?:text )?file: (.+)]$/;
/** A file's name may have 255 bytes, and a character takes up to three. */
const NAME_CHARS = 80;

export type Attachment =
  | { type: 'image'; name: string; url: string }
  /** Without `content`, it is in the workspace already. */
  | { type: 'text' | 'binary'; name: string; path: string; content?: Blob };

/** Throws if the file cannot join those that the message has. */
export async function readAttachment(file: File, others: Attachment[]): Promise<Attachment> {
  const { name } = file;
  if (others.length >= MAX_ATTACHMENTS) throw new Error(t.tooManyAttachments(MAX_ATTACHMENTS));
  const bytes = await file
    .slice(0, HEAD_BYTES)
    .arrayBuffer()
    .catch(() => Promise.reject(new Error(t.unreadable(name))));
  const head = String.fromCharCode(...new Uint8Array(bytes));
  const image = detectImageType(head);
  if (image) {
    if (file.size > MAX_IMAGE_BYTES) throw new Error(t.imageTooLarge(name));
    return {
      type: 'image',
      name,
      url: await toDataUrl(file.slice(0, file.size, `image/${image}`)),
    };
  }
  const isText = UTF16_MARK.test(head) || !(head.includes('\0') || head.startsWith('%PDF-'));
  // A folder of its own keeps it from replacing an earlier file of that name.
  const safeName = name
    .replaceAll(/[\p{Cc}/\\]/gu, '_')
    .slice(-NAME_CHARS)
    .toWellFormed();
  const path = `attachments/${randomId(6)}/${safeName}`;
  return { type: isText ? 'text' : 'binary', name, path, content: file };
}

export function composeMessage(typed: string, attachments: Attachment[]): Message {
  const notes = attachments.flatMap((one) =>
    one.type === 'image' ? [] : `[Attached ${one.type === 'text' ? 'text ' : ''}file: ${one.path}]`,
  );
  const text = [typed, notes.join('\n')].filter(Boolean).join('\n\n');
  const images = attachments.flatMap((one) => (one.type === 'image' ? one.url : []));
  // A prompt cannot be blank.
  return { text: text || '[Image]', images };
}

/** Parts a message's text into what was typed and the paths of its files. */
export function splitMessage(text: string): { typed: string; paths: string[] } {
  const lines = text.split('\n');
  const end = lines.findLastIndex((line) => !FILE_NOTE.test(line)) + 1;
  const paths = lines.slice(end).map((line) => line.replace(FILE_NOTE, '$1'));
  return { typed: lines.slice(0, end).join('\n').trimEnd(), paths };
}

export async function uploadAttachments(session: string, attachments: Attachment[]): Promise<void> {
  for (const one of attachments) {
    if (one.type !== 'image' && one.content)
      await client.files.write(session, one.path, one.content);
  }
}
