import type { IncomingMessage } from 'node:http';
import { extname } from 'node:path';
import { imageTypeOf, MAX_IMAGE_BYTES } from '#protocol';
import { type Form, keepFirst, readForm, type Upload } from './form.js';
import { ChatRefusal } from './refusal.js';

const IMAGE_EXTENSION = /^\.(png|jpe?g|gif|webp)$/i;
const IMAGE_TYPE = /^image\/(png|jpeg|gif|webp)$/;

export interface ChatRequest {
  prompt: string;
  task: string | undefined;
  /** Data URLs. */
  images: string[];
}

export async function readChatRequest(request: IncomingMessage): Promise<ChatRequest> {
  const { fields, files } =
    request.method === 'GET' ? formInQuery(request) : await readForm(request);
  const prompt = fields.get('prompt');
  if (!prompt?.trim()) throw new ChatRefusal(400, "Missing 'prompt' field");
  const image = files.get('image');
  return {
    prompt,
    task: fields.get('task')?.trim() || undefined,
    images: image?.bytes.length ? [dataUrlOf(image)] : [],
  };
}

function formInQuery({ url = '' }: IncomingMessage): Form {
  const fields = new Map<string, string>();
  const query = new URLSearchParams(url.replace(/^[^?]*/, ''));
  for (const [name, value] of query) keepFirst(fields, name, value);
  return { fields, files: new Map() };
}

function dataUrlOf({ name, type, bytes }: Upload): string {
  if (bytes.length > MAX_IMAGE_BYTES) throw new ChatRefusal(413, 'Image too large (max 10 MB)');
  if (!IMAGE_EXTENSION.test(extname(name)) && !IMAGE_TYPE.test(type)) {
    throw new ChatRefusal(415, `Unsupported image type: ${type}`);
  }
  const found = imageTypeOf(bytes.toString('latin1', 0, 12));
  if (!found) {
    throw new ChatRefusal(415, 'Unsupported image type: the bytes are not PNG, JPEG, GIF or WebP');
  }
  return `data:image/${found};base64,${bytes.toString('base64')}`;
}
