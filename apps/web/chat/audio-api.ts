// The routes under /api/audio, which are CSAgent's and so are not in the SDK.
import { EventSourceParserStream } from 'eventsource-parser/stream';
import { z } from 'zod';
import { parseJson, pause } from '#base';
import { apiFetch } from '../lib/api.js';
import type { AudioUploads } from './recorder.js';
import { t } from './texts.js';

/** The pauses before each further try of an upload. */
const RETRY_SECONDS = [1, 3, 8];
const UPLOAD_TIMEOUT_MS = 60_000;
const TOO_MANY_REQUESTS = 429;

const StoredAudio = z.object({ id: z.string(), path: z.string() });
const Transcript = z.object({ type: z.literal('done'), path: z.string(), text: z.string() });
export type Transcript = z.infer<typeof Transcript>;

const Update = z.discriminatedUnion('type', [
  z.object({ type: z.literal('progress'), part: z.number(), total: z.number() }),
  z.object({ type: z.literal('error'), message: z.string() }),
  Transcript,
]);

function post(path: string, query: Record<string, string>, init?: RequestInit): Promise<Response> {
  return apiFetch(`api/audio/${path}?${new URLSearchParams(query)}`, { ...init, method: 'POST' });
}

async function requireOk(response: Response): Promise<Response> {
  if (response.ok) return response;
  throw new Error(`${response.status} ${await response.text()}`);
}

export function openUploads(session: string): AudioUploads {
  return {
    async start(type) {
      const response = await requireOk(await post('start', { session, type }));
      return StoredAudio.parse(await response.json());
    },
    async append(id, chunk, offset) {
      const send = (): Promise<Response> =>
        post(
          id,
          { session, offset: String(offset) },
          { body: chunk, signal: AbortSignal.timeout(UPLOAD_TIMEOUT_MS) },
        );
      for (const seconds of RETRY_SECONDS) {
        const response = await send().catch(() => undefined);
        if (response && response.status < 500 && response.status !== TOO_MANY_REQUESTS) {
          await requireOk(response);
          return;
        }
        await pause(seconds, undefined);
      }
      await requireOk(await send());
    },
  };
}

export async function transcribe(
  id: string,
  query: { session: string; lang?: string },
  onProgress: (part: number, total: number) => void,
): Promise<Transcript> {
  const { body } = await requireOk(await post(`${id}/transcribe`, query));
  const events = body
    ?.pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())
    .getReader();
  for (let read = await events?.read(); read?.value; read = await events?.read()) {
    const update = Update.safeParse(parseJson(read.value.data)).data;
    if (update?.type === 'done') return update;
    if (update?.type === 'error') throw new Error(update.message);
    if (update) onProgress(update.part, update.total);
  }
  throw new Error(t.voice.cutShort);
}
