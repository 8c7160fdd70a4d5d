// The recorder's routes on a real Whisper. It needs whisper-server and espeak-ng.
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { cleanUp, freePort, scratchFolder, until } from '../support/basics.js';
import { Process, runSync } from '../support/process.js';
import { Recorder } from '../support/recorder.js';
import { SECRET, Stack } from '../support/stack.js';
import { MINUTES } from './serve.js';

const CHUNK_BYTES = 120_000;

// The second sentence comes after the 600 s of the first part.
const RECORD = `
espeak-ng -s 130 -w first.wav 'Good morning. The meeting is on Monday.'
espeak-ng -s 130 -w last.wav 'Please remember to call the doctor.'
ffmpeg -v error -i first.wav -i last.wav -filter_complex '[0]apad=whole_dur=602[a];[a][1]concat=v=0:a=1' \\
  -c:a libopus -b:a 32k -vbr off -compression_level 0 -live 1 speech.webm`;

afterAll(cleanUp);

async function startWhisper(): Promise<string> {
  const model = process.env.ERRAND_TEST_WHISPER_MODEL;
  if (!model) throw new Error('Set ERRAND_TEST_WHISPER_MODEL to a model file of whisper.cpp.');
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  // It hears only the first 10 s of each part, since the silence after them would take minutes.
  const flags = `--port ${port} --inference-path /v1/audio/transcriptions --threads 1 --duration 10000 --audio-ctx 768`;
  const server = new Process(['whisper-server', '-m', resolve(model), ...flags.split(' ')]);
  await until(() => fetch(url).then(Boolean, () => !server.alive));
  if (!server.alive) throw new Error(`whisper-server has ended: ${server.stderr}`);
  return `${url}/v1`;
}

test(
  'speech that is uploaded in chunks is heard in both of its parts',
  async () => {
    const folder = scratchFolder();
    expect(runSync(['sh', '-ec', RECORD], folder)).toMatchObject({ code: 0 });
    const audio = readFileSync(join(folder, 'speech.webm'));
    const providers = { whisper: { url: await startWhisper() } };
    const config = {
      providers,
      models: { tiny: { provider: 'whisper' } },
      transcribe_model: 'tiny',
    };
    const { client } = await (await Stack.open({ config })).serve();

    const recorder = new Recorder(client.url, { 'X-API-Key': SECRET });
    const { id } = await recorder.start();
    for (let at = 0; at < audio.length; at += CHUNK_BYTES)
      await recorder.post(id, { offset: String(at) }, audio.subarray(at, at + CHUNK_BYTES));
    const events = await recorder.transcribe(id, 'en');
    expect(events).toEqual([
      { type: 'progress', part: 1, total: 2 },
      { type: 'progress', part: 2, total: 2 },
      {
        type: 'done',
        path: expect.any(String),
        text: expect.stringMatching(/good morning[^]*remember/i),
      },
    ]);
    expect(await client.file('chat', events[2].path)).toBe(events[2].text);
  },
  3 * MINUTES,
);
