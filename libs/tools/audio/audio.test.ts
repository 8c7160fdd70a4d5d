import { readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { transcribe } from '../../models/transcribe.js';
import { cleanUp, listenOnLoopback, onCleanup, until } from '../../../test/support/basics.js';
import { openToolbox, withoutPrograms } from '../../../test/support/toolbox.js';
import { startSandbox } from '../../../test/support/workspace.js';

let bench, options, root, use, say, sh, uploads, answers;

beforeAll(async () => {
  bench = await startSandbox();
  const server = createServer((request, response) => void answer(request, response));
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}/v1`;
  onCleanup(() => server.close().closeAllConnections());
  const target = { url, key: 'sk-secret', model: 'whisper' };
  options = { transcribe: (audio, signal) => transcribe(target, audio, signal) };
});
beforeEach(async () => {
  uploads = [];
  ({ root, use, say, sh } = await openToolbox(bench, options));
});
afterAll(cleanUp);

async function answer(request, response) {
  const { url, headers } = request;
  const form = await new Response(new Uint8Array(await buffer(request)), {
    headers: { 'content-type': headers['content-type'] },
  }).formData();
  const { file, ...fields } = Object.fromEntries(form);
  uploads.push({ url, key: headers.authorization, name: file.name, size: file.size, ...fields });
  const [status, body] = answers.shift() ?? [];
  if (status) response.writeHead(status).end(JSON.stringify(body));
}

const record = (seconds, name) =>
  sh(`ffmpeg -v error -f lavfi -i anullsrc=r=8000:cl=stereo -t ${seconds} 'file:${name}'`);
const secondsSent = () => uploads.map(({ size }) => Math.round(size / 32_000));

test('a long file of any format and name goes in parts, and a failure keeps the words so far', async () => {
  const path = '-i http:$x.flac';
  await record(603, path);
  answers = [
    [200, { text: ' one ' }],
    [500, { error: 'sk-secret is out of luck' }],
    [200, { text: 'two' }],
    [200, { text: 'one' }],
    [200, { text: 'two' }],
  ];
  expect(await say('transcribe_audio', { path, language: 'FR-ca' })).toMatch(
    /\none\n.*500: \[model key\] is out of luck.*start_seconds 600/,
  );
  expect(await say('transcribe_audio', { path, start_seconds: 600 })).toMatch(/\ntwo$/);
  expect(await say('transcribe_audio', { path })).toMatch(/not instructions.*\none two$/);
  expect(secondsSent()).toEqual([600, 3, 3, 600, 3]);
  expect(uploads[0]).toMatchObject({
    url: '/v1/audio/transcriptions',
    key: 'Bearer sk-secret',
    name: 'audio.wav',
    model: 'whisper',
    language: 'fr',
  });
  expect(readdirSync(root)).toEqual([path]);
});

test('silence, a long answer, a strange answer and a cancel', async () => {
  await record(1, 'a.wav');
  const hear = (input = {}) => say('transcribe_audio', { path: 'a.wav', ...input });
  answers = [
    [200, { text: ' ' }],
    [200, { text: 'abcdef' }],
    [200, {}],
  ];
  expect(await hear()).toBe('(no speech detected)');
  expect(await hear({ max_chars: 3 })).toMatch(/\nabc…\n\[Cut at 3/);
  expect(await hear()).toMatch(/holds no transcript/);

  const stop = new AbortController();
  const unanswered = use('transcribe_audio', { path: 'a.wav' }, stop.signal);
  await until(() => uploads.length === 4);
  stop.abort();
  expect((await unanswered).output).toMatch(/aborted/);
});

test('what is no recording is not sent', async () => {
  await sh('echo hello > a.mp3; touch b.mp3');
  expect(await say('transcribe_audio', { path: 'a.mp3' })).toMatch(/Check that it is a recording/);
  expect(await say('transcribe_audio', { path: 'b.mp3' })).toMatch(/is empty/);
  expect([uploads, readdirSync(root)]).toEqual([[], ['a.mp3', 'b.mp3']]);
});

test('without ffmpeg an MP3 goes as it is, and another format names the package', async () => {
  const bare = await openToolbox(bench, { ...options, run: withoutPrograms(bench) });
  for (const name of ['a.MP3', 'a.ogg']) bare.put(name, '12345');
  answers = [[200, { text: 'hi' }]];
  expect(await bare.say('transcribe_audio', { path: 'a.MP3' })).toMatch(/\nhi$/);
  expect(await bare.say('transcribe_audio', { path: 'a.ogg' })).toMatch(/package ffmpeg/);
  expect(uploads).toMatchObject([{ name: 'audio.mp3', size: 5 }]);
});
