import type { IncomingMessage } from 'node:http';
import { buffer } from 'node:stream/consumers';
import busboy from 'busboy';
import { messageOf } from '#base';
import { ChatRefusal } from './refusal.js';

const FORM_TYPE = /^(multipart\/form-data|application\/x-www-form-urlencoded)\s*(;|$)/i;
const MAX_FORM_MB = 32;
const MAX_FORM_BYTES = MAX_FORM_MB * 1024 * 1024;
const MAX_PARTS = 100;

export interface Upload {
  name: string;
  type: string;
  bytes: Buffer;
}

/** Names are in lower case, and the first part of each name counts. */
export interface Form {
  fields: Map<string, string>;
  files: Map<string, Upload>;
}

export async function readForm(request: IncomingMessage): Promise<Form> {
  if (!FORM_TYPE.test(request.headers['content-type'] ?? '')) {
    throw new ChatRefusal(415, 'Expected multipart/form-data');
  }
  try {
    const body = await readBody(request, MAX_FORM_BYTES);
    if (body) return await parseForm(request, body);
  } catch (error) {
    throw new ChatRefusal(400, `Form read error: ${messageOf(error)}`);
  }
  throw new ChatRefusal(413, `Form too large (max ${MAX_FORM_MB} MB)`);
}

/** Undefined if it is over the limit. */
export async function readBody(
  request: IncomingMessage,
  maxBytes: number,
): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  const incoming: AsyncIterable<Buffer> = request.iterator({ destroyOnReturn: false });
  for await (const chunk of incoming) {
    size += chunk.length;
    if (size > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function parseForm({ headers }: IncomingMessage, body: Buffer): Promise<Form> {
  return new Promise((resolve, reject) => {
    const form: Form = { fields: new Map(), files: new Map() };
    const uploads: Promise<void>[] = [];
    const tooMany = (): void => reject(new Error(`over ${MAX_PARTS} parts`));
    busboy({
      headers,
      limits: { fieldSize: MAX_FORM_BYTES, fields: MAX_PARTS, parts: MAX_PARTS + 1 },
    })
      .on('field', (name, value) => keepFirst(form.fields, name, value))
      .on('file', (name, stream, { filename = '', mimeType }) => {
        const keep = (bytes: Buffer): void =>
          keepFirst(form.files, name, { name: filename, type: mimeType, bytes });
        uploads.push(buffer(stream).then(keep, reject));
      })
      .on('fieldsLimit', tooMany)
      .on('partsLimit', tooMany)
      .on('error', reject)
      .on('close', () => resolve(Promise.all(uploads).then(() => form)))
      .end(body);
  });
}

/** A part may have no name. */
export function keepFirst<T>(parts: Map<string, T>, name: string | undefined, value: T): void {
  const key = name?.toLowerCase() ?? '';
  if (!parts.has(key)) parts.set(key, value);
}
