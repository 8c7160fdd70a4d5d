import { FormData } from 'undici';
import { z } from 'zod';
import { ModelClient } from './client.js';

const LIMIT_SECONDS = 600;

const Reply = z.object({ text: z.string() });

interface Audio {
  bytes: Uint8Array;
  /** Servers tell the format by its extension. */
  filename: string;
  language?: string;
}

/** Asks a server for the words in a recording. It is tried once. */
export async function transcribe(
  transcriber: { url: string; key?: string; model: string },
  { bytes, filename, language }: Audio,
  signal: AbortSignal,
): Promise<string> {
  const form = new FormData();
  form.set('model', transcriber.model);
  if (language) form.set('language', language);
  form.set('file', new Blob([bytes]), filename);

  const client = new ModelClient(transcriber);
  const answer = await client
    .fetchJson('audio/transcriptions', LIMIT_SECONDS, signal, form)
    .finally(() => client.close());
  const reply = Reply.safeParse(answer);
  if (!reply.success) throw new Error('The answer of the model server holds no transcript.');
  return reply.data.text;
}
