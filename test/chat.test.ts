import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { cleanUp, gate } from './support/basics.js';
import { ChatClient, ChatStream } from './support/chat.js';
import { after, DONE, HANG, sh } from './support/model.js';
import { SECRET, Stack } from './support/stack.js';

const PNG = Buffer.from('\x89PNG\r\n\x1a\n and so on', 'latin1');
const NOTHING_PENDING = '409 no pending confirmation';

let stack;
let client;

const chatOn = (session, secret = SECRET) =>
  new ChatClient(client.url, { 'X-API-Key': secret }, session && { session });
const write = (path) => ({ name: 'write_file', arguments: { path, content: 'é' } });

function form(prompt, bytes, name, type) {
  const body = new FormData();
  body.set('prompt', prompt);
  if (bytes) body.set('image', new Blob([bytes], { type }), name);
  return { method: 'POST', body };
}

beforeAll(async () => {
  stack = await Stack.open({
    config: { keys: { other: { secrets: ['secret-of-other'], max_queued: 1 } } },
  });
  ({ client } = await stack.serve());
});
afterAll(cleanUp);

describe('the service', () => {
  test("runs a prompt as a job of the key's session chat", async () => {
    const { prompt } = stack.model.play({ text: 'Voilà.' });
    const { response, events } = await chatOn().run(prompt);
    expect(response.headers.get('content-type')).toBe('text/event-stream');
    expect(response.headers.get('cache-control')).toBe('no-cache');
    const job = (await client.get(response.headers.get('location'))).body;
    expect(job).toMatchObject({ session: 'chat', output: 'Voilà.' });
    expect(events).toEqual([
      { id: 1, type: 'step', data: { n: 1, m: 30 } },
      { id: 2, type: 'thought', data: 'Voilà.' },
      { id: 3, type: 'model', data: job.model },
      { id: 4, type: 'done', data: 'Task complete.' },
    ]);
  });

  test('confirms each marked call in its turn, for its own key and session only', async () => {
    const chat = chatOn('confirmed');
    expect(await chat.confirm('true')).toBe(NOTHING_PENDING);
    const pause = sh('until [ -e go ]; do sleep 0.05; done').calls;
    const { prompt } = stack.model.play({ calls: [write('a'), ...pause, write('b')] }, DONE);
    const stream = await chat.start(prompt);
    await stream.sees('confirm');
    expect(await chatOn('confirmed', 'secret-of-other').confirm('true')).toBe(NOTHING_PENDING);
    expect(await chatOn().confirm('true')).toBe(NOTHING_PENDING);
    expect(await client.file('confirmed', 'a')).toBeUndefined();

    // The repeat must not allow the write that the client has not been shown.
    const answers = await Promise.all([chat.confirm(' TRUE\r\n'), chat.confirm('true')]);
    expect(answers.toSorted((a, b) => a.localeCompare(b))).toEqual(['200 ok', NOTHING_PENDING]);
    await client.send('PUT', '/v1/sessions/confirmed/files/go', 'go');
    await stream.sees('confirm', 2);
    expect(await chat.confirm('yes')).toBe('200 ok');

    expect((await stream.closed).types).toBe(
      'step call confirm result call result call confirm result step thought model done',
    );
    expect(stream.data('result')).toEqual([
      { r: "OK: wrote 2 bytes to '/workspace/a'", e: false },
      { r: 'OK (exit 0):', e: false },
      { r: 'Tool call declined by user.', e: false },
    ]);
    expect(await client.file('confirmed', 'a')).toBe('é');
    expect(await client.file('confirmed', 'b')).toBeUndefined();
  });

  test("words the real tools' results as CSAgent does", async () => {
    const rule = 'in the current working directory are permitted.';
    const edits = [{ old_string: 'hi', new_string: 'ho' }];
    const rows = [
      ['sh', { cmd: 'mkdir -p d/e; printf hi > d/a; touch d/.z; echo ok' }, 'OK (exit 0):\nok'],
      ['sh', { cmd: 'echo no >&2; exit 3' }, 'Error (exit 3):\nno'],
      ['edit_file', { path: 'd/a', edits }, "OK: applied 1 edit(s) to '/workspace/d/a'."],
      ['read_file', { path: 'd/a' }, 'ho'],
      ['read_file', { path: 'd/.z' }, ''],
      ['read_file', { path: 'b' }, "Error: not found '/workspace/b'"],
      [
        'read_file',
        { path: '../b' },
        `Error: read_file - Path '/b' is not allowed for reading. Only files ${rule}`,
      ],
      ['read_file', {}, 'Error: dispatch failed — bad arguments. path: is required'],
      ['list_dir', { path: 'd' }, '[DIR]  e/\n[FILE] a  (2 B)'],
      ['list_dir', { path: 'd/e' }, '(empty)'],
      ['list_dir', { path: 'x' }, "Error: directory not found '/workspace/x'"],
      ['search_files', { pattern: 'HO' }, 'd/a:1: ho'],
      ['search_files', { pattern: 'x' }, "No matches for 'x' under '/workspace'."],
      [
        'copy_file',
        { source: 'd/a', destination: 'c' },
        "OK: copied '/workspace/d/a' -> '/workspace/c' (2 B)",
      ],
      ['sh', { cmd: 'exit 4' }, 'Error (exit 4):'],
      ['fly', {}, "Error: Unknown tool 'fly'"],
    ];
    const calls = rows.map(([name, input]) => ({ name, arguments: input }));
    const chat = chatOn('worded');
    const stream = await chat.start(stack.model.play({ calls }, DONE).prompt);
    await stream.sees('confirm');
    await chat.confirm('true');
    expect((await stream.closed).data('result')).toEqual(
      rows.map(([, , r]) => ({ r, e: r.startsWith('Error') })),
    );
  });

  test("gives the model server's refusal as an error event", async () => {
    const { prompt } = stack.model.play(
      (_, { response }) => void response.writeHead(403).end('No.'),
    );
    const stream = await chatOn('refused').run(prompt);
    expect([stream.types, stream.data('error')]).toEqual([
      'step error',
      ['API error: API 403: No.'],
    ]);
  });

  test("queues requests within the key's quota, and a client that leaves cancels nothing", async () => {
    const chat = chatOn('queued', 'secret-of-other');
    const release = gate();
    const first = stack.model.play(after(release, { text: 'First.' }));
    const leave = new AbortController();
    const left = new ChatStream(
      await chat.fetch('chat', { signal: leave.signal }, { prompt: first.prompt }),
    );
    await left.sees('step');
    leave.abort();
    await expect(left.closed).rejects.toThrow('aborted');

    const second = stack.model.play(DONE);
    const queued = await chat.start(second.prompt);
    expect(await chat.send('chat', {}, { prompt: 'Third.' })).toMatch(/^429 .*max_queued/);
    release.open();
    expect((await queued.closed).types).toBe('step thought model done');
    expect(second.requests[0].messages.at(-2).content).toBe('First.');
  });

  test("keeps a task's files in the workspace", async () => {
    const { prompt, requests } = stack.model.play(sh('ls .csagent/tasks/*'), DONE);
    const stream = await chatOn('tasked').run(prompt, { task: 'My Task' });
    expect(stream.types).toBe('step call result step thought model done');
    expect(stream.data('result')[0].r).toMatch(/PLAN.md\nPROGRESS.md\nSUBTASKS.md\ntask.json$/);
    const [folder] = /\.csagent\/tasks\/my-task-[\d-]{10}/.exec(requests[0].messages[0].content);
    expect(await client.file('tasked', `${folder}/task.json`)).toContain('"status": "complete"');
    expect(await client.file('tasked', `${folder}/PROGRESS.md`)).toMatch(
      /start[^]*step 1[^]*final/,
    );
  });

  test("a task's files do not bring back a session that was deleted", async () => {
    const stream = await chatOn('erased').start(stack.model.play(HANG).prompt, { task: 'Secret' });
    await stream.sees('step');
    expect((await client.fetch('/v1/sessions/erased', { method: 'DELETE' })).status).toBe(200);
    await stream.closed;
    expect((await client.get('/v1/sessions/erased')).status).toBe(404);
  });

  test.each([
    ['an image named by its extension', (prompt) => form(prompt, PNG, 'a.JPG'), 1],
    ['an image named by its type', (prompt) => form(prompt, PNG, 'a', 'image/png'), 1],
    ['an empty image', (prompt) => form(prompt, Buffer.alloc(0), 'a.txt'), 0],
    [
      'a URL-encoded form',
      (prompt) => ({ method: 'POST', body: new URLSearchParams({ prompt }) }),
      0,
    ],
    [
      'the unquoted names of .NET',
      (prompt) => ({
        method: 'POST',
        headers: { 'Content-Type': 'multipart/form-data; boundary="b"' },
        body: `--b\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Disposition: form-data; name=Prompt\r\n\r\n${prompt}\r\n--b--\r\n`,
      }),
      0,
    ],
  ])('takes %s', async (name, makeRequest, images) => {
    const { prompt, requests } = stack.model.play(DONE);
    const chat = chatOn(name.replaceAll(' ', '-'));
    await new ChatStream(await chat.fetch('chat', makeRequest(`${prompt} é`))).closed;
    const sent = requests[0].messages.at(-1);
    expect(sent.content).toBe(`${prompt} é`);
    expect(sent.images ?? []).toEqual(
      Array(images).fill(`data:image/png;base64,${PNG.toString('base64')}`),
    );
  });

  const multipart = (body, boundary = '; boundary=b') => ({
    method: 'POST',
    headers: { 'Content-Type': `multipart/form-data${boundary}` },
    body,
  });
  const part = '--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\nx\r\n';

  test.each([
    ["400 Missing 'prompt' field", () => ({})],
    ["400 Missing 'prompt' field", () => form(' \n', Buffer.alloc(11 << 20), 'a.txt')],
    ['415 Expected multipart/form-data', () => ({ method: 'POST', body: '{"prompt":"Hi"}' })],
    ['400 Form read error: Multipart: Boundary not found', () => multipart('x', '')],
    ['400 Form read error: Unexpected end of form', () => multipart(part)],
    ['400 Form read error: over 100 parts', () => multipart(`${part.repeat(101)}--b--`)],
    ['413 Image too large (max 10 MB)', () => form('Hi', Buffer.alloc((10 << 20) + 1), 'a.txt')],
    ['413 Form too large (max 32 MB)', () => multipart(Buffer.alloc(33 << 20))],
    ['415 Unsupported image type: image/bmp', () => form('Hi', PNG, 'a.bmp', 'image/bmp')],
    [
      '415 Unsupported image type: the bytes are not PNG, JPEG, GIF or WebP',
      () => form('Hi', 'text', 'a.png'),
    ],
  ])('answers %s', async (expected, init) => {
    expect(await chatOn('unused').send('chat', init())).toBe(expected);
  });

  test('starts nothing without a key in a header, for a HEAD or for a bad session', async () => {
    const query = { prompt: 'Hi', session: 'unused' };
    const response = await new ChatClient(client.url).fetch(
      'chat',
      {},
      { ...query, access_token: SECRET },
    );
    expect([response.status, await response.text()]).toEqual([401, 'Unauthorized']);
    expect(response.headers.get('www-authenticate')).toBe('Bearer');
    expect(await chatOn().send('chat', { method: 'HEAD' }, query)).toBe('405 ');
    expect(await chatOn('../x').send('chat', {}, { prompt: 'Hi' })).toMatch(
      /^400 session: must be/,
    );
    expect((await client.get('/v1/sessions/unused')).status).toBe(404);
  });

  test('ends a stream with an error when it closes', async () => {
    const {
      process: service,
      client: { url },
    } = await stack.api();
    const chat = new ChatClient(url, { 'X-API-Key': SECRET }, { session: 'closed' });
    const stream = await chat.start(stack.model.play(HANG).prompt);
    await stream.sees('step');
    service.signal('SIGTERM');
    expect((await stream.closed).types).toBe('step error');
    expect(service.logs().filter(({ msg }) => msg === 'a request failed')).toEqual([]);
  });
});
