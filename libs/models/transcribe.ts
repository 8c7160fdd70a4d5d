import { z } from 'zod';
import { parseJson } from '#base';
import { createClient, readText } from './client.js';
import { toModelError } from './failures.js';

const LIMIT_SECONDS = 600;
const MAX_REPLY_CHARS = 4 * 1024 * 1024;

const Reply = z.object({ text: z.string() });

export interface Transcriber {
  url: string;
  key?: string;
  model: string;
}

export interface Audio {
  bytes: Uint8Array;
  /** Servers tell the format by its extension. */
  filename: string;
  language?: string;
}

/** The words in a recording, from `POST /audio/transcriptions`. It is tried once. */
export async function transcribe(
  { url, key, model }: Transcriber,
  { bytes, filename, language }: Audio,
  signal: AbortSignal,
): Promise<string> {
  const form = new FormData();
  form.set('model', model);
  if (language) form.set('language', language);
  form.set('file', new Blob([bytes]), filename);
  // Encoded here, because undici's fetch does not know Node's own FormData.
  const encoded = new Response(form);
  const headers = { 'Content-Type': encoded.headers.get('content-type') };
  const body = await encoded.arrayBuffer();

  const client = createClient(url, key);
  const late = AbortSignal.timeout(LIMIT_SECONDS * 1000);
  let answer: string;
  try {
    const request = { headers, body, signal: AbortSignal.any([signal, late]) };
    const response = await client.openai.post('/audio/transcriptions', request).asResponse();
    answer = await readText(response, MAX_REPLY_CHARS);
  } catch (error) {
    signal.throwIfAborted();
    if (!late.aborted) throw toModelError(error);
    throw new Error(`The model server gave no transcript in ${LIMIT_SECONDS} s.`, { cause: error });
  } finally {
    await client.close();
  }
  const reply = Reply.safeParse(parseJson(answer));
  if (!reply.success) throw new Error('The answer of the model server holds no transcript.');
  return reply.data.text;
}
