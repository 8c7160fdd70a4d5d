// A client of the recorder's routes, and a server for it to be transcribed by.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { z } from 'zod';
import { sendJson } from '#base/http';
import { listenOnLoopback, onCleanup, scratchFolder } from './basics.js';
import { runSync } from './process.js';

export class Recorder {
  constructor(
    private readonly url: string,
    private readonly headers: Record<string, string> = {},
    private readonly query: Record<string, string> = {},
  ) {}

  async post(
    route: string,
    query: Record<string, string> = {},
    body?: Uint8Array,
  ): Promise<[status: number, text: string]> {
    const search = new URLSearchParams({ ...this.query, ...query }).toString();
    const init = { method: 'POST', headers: this.headers, body };
    const response = await fetch(`${this.url}/api/audio/${route}?${search}`, init);
    return [response.status, await response.text()];
  }

  async start(
    type = 'audio/webm;codecs=opus',
    content?: Uint8Array,
  ): Promise<{ id: string; path: string }> {
    const [, text] = await this.post('start', { type });
    const recording = z.object({ id: z.string(), path: z.string() }).parse(JSON.parse(text));
    if (content) await this.post(recording.id, {}, content);
    return recording;
  }

  async transcribe(id: string, lang = ''): Promise<unknown[]> {
    const [status, text] = await this.post(`${id}/transcribe`, { lang });
    if (status !== 200) throw new Error(`${status} ${text}`);
    return [...text.matchAll(/^data: (.*)$/gm)].map(([, json = '']): unknown => JSON.parse(json));
  }
}

/** Silence in a file with no duration in its header, as a browser writes them. */
export function recordSilence(seconds: number): Buffer {
  const folder = scratchFolder();
  const input = `-f lavfi -i anullsrc=r=8000:cl=mono -t ${seconds}`;
  const output = '-c:a libopus -compression_level 0 -frame_duration 60 -live 1 a.webm';
  runSync(`ffmpeg -v error ${input} ${output}`.split(' '), folder);
  return readFileSync(join(folder, 'a.webm'));
}

interface Transcriber {
  /** The lines of errand.yaml that name it. */
  config: { providers: object; models: object; transcribe_model: string };
  /** The text of each coming answer. A promise holds the answer up. */
  texts: (string | Promise<string>)[];
  uploads: { seconds: number; language: unknown }[];
}

export async function startTranscriber(): Promise<Transcriber> {
  const { texts, uploads }: Omit<Transcriber, 'config'> = { texts: [], uploads: [] };
  async function hear(type: string, body: Buffer): Promise<object> {
    const form = await new Response(body, { headers: { 'Content-Type': type } }).formData();
    const { size } = z.instanceof(Blob).parse(form.get('file'));
    uploads.push({ seconds: Math.round(size / 32_000), language: form.get('language') });
    return { text: await texts.shift() };
  }
  const server = createServer((request, response) => {
    buffer(request)
      .then((body) => hear(request.headers['content-type'] ?? '', body))
      .then(
        (answer) => sendJson(response, 200, answer),
        () => response.destroy(),
      );
  });
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}/v1`;
  onCleanup(() => server.close().closeAllConnections());
  const models = { whisper: { provider: 'ears' } };
  return {
    texts,
    uploads,
    config: { providers: { ears: { url } }, models, transcribe_model: 'whisper' },
  };
}
