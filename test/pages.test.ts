// What the service has for a browser: logins, the console's files, and the recorder's routes.
import { truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { Redis } from 'ioredis';
import { hashSecret } from '#config';
import { cleanUp, onCleanup, until } from './support/basics.js';
import { signIn, tokenOf } from './support/login.js';
import { DONE } from './support/model.js';
import { Recorder, recordSilence, startTranscriber } from './support/recorder.js';
import { Stack } from './support/stack.js';

const KEYS = {
  plain: { secrets: ['plain'] },
  small: { secrets: ['small'], disk_mb: 1 },
  deaf: { secrets: ['deaf'], agents: ['deaf'] },
  busy: { secrets: ['busy'] },
  rotated: { secrets: ['old', 'new'] },
  dropped: { secrets: ['dropped'] },
};

let stack, server, admin, url, elsewhere, redis, ears;

beforeAll(async () => {
  ears = await startTranscriber();
  const env = { ERRAND_CORS_ORIGINS: 'http://127.0.0.1:1', CSAGENT_AUDIO_KEEP_DAYS: '2' };
  stack = await Stack.open({ config: { ...ears.config, keys: KEYS }, env });
  stack.addAgent('deaf', { tools: ['read_file'] });
  const [one, other] = await Promise.all([
    stack.serve(),
    stack.api({ ERRAND_PUBLIC_URL: 'https://example.com/errand' }),
  ]);
  ({ process: server, client: admin } = one);
  [url, elsewhere] = [admin.url, other.client];
  redis = new Redis(stack.redisUrl);
  onCleanup(() => redis.disconnect());
});
afterAll(cleanUp);

const statusWith = async (headers, at = url) => (await fetch(`${at}/v1/me`, { headers })).status;

const writeKeys = (keys) =>
  writeFileSync(join(stack.folder, 'errand.yaml'), JSON.stringify({ ...ears.config, keys }));

describe('a login', () => {
  test('acts as its key, in any process and on /api too, and Redis holds no secret of it', async () => {
    const { headers, setCookie } = await signIn(url, { key: 'plain' });
    expect(setCookie).toMatch(/; HttpOnly; SameSite=Strict$/);
    const me = await fetch(`${elsewhere.url}/v1/me`, { headers });
    expect(await me.json()).toMatchObject({ name: 'plain' });
    expect((await fetch(`${url}/v1/jobs?key=admin`, { headers })).status).toBe(403);
    const query = new URLSearchParams({ prompt: stack.model.play(DONE).prompt });
    const chat = await fetch(`${url}/api/chat?${query.toString()}`, { headers });
    expect(await chat.text()).toContain('"type":"done"');

    const [name] = await redis.keys('errand:login:*');
    const stored = JSON.stringify([name, await redis.hgetall(name)]);
    const secrets = [headers['Errand-Login'], headers.Cookie.split('=')[1], hashSecret('plain')];
    expect(secrets.filter((secret) => stored.includes(secret))).toEqual([]);
    expect(await redis.ttl(name)).toBeGreaterThan(29 * 86_400);
  });

  test('needs both of its own halves, and a page of its own origin', async () => {
    const [{ headers }, other] = await Promise.all([0, 1].map(() => signIn(url, { key: 'plain' })));
    const refused = [
      { Cookie: headers.Cookie },
      { 'Errand-Login': headers['Errand-Login'] },
      { ...headers, Cookie: other.headers.Cookie },
      { ...headers, 'Sec-Fetch-Site': 'same-site' },
      { ...headers, Origin: 'http://127.0.0.1:1' },
    ];
    for (const sent of refused) expect([sent, await statusWith(sent)]).toEqual([sent, 401]);
    expect(await statusWith({ ...headers, Origin: url })).toBe(200);
    expect(await statusWith({ ...headers, Origin: 'https://example.com' }, elsewhere.url)).toBe(
      200,
    );
    const foreign = await signIn(url, { key: 'plain' }, { Origin: 'http://127.0.0.1:1' });
    expect(foreign).toMatchObject({ status: 401, setCookie: null });
  });

  test('has a cookie for each errand on a host, which is Secure behind HTTPS', async () => {
    const logins = await Promise.all([
      signIn(url, { key: 'plain' }, { Referer: `${url}/one/` }),
      signIn(url, { key: 'plain' }, { Referer: `${url}/two/`, 'X-Forwarded-Proto': 'https' }),
      signIn(elsewhere.url, { key: 'plain' }),
    ]);
    const cookies = logins.map(({ headers }) => headers.Cookie);
    expect(new Set(cookies.map((cookie) => cookie.split('=')[0])).size).toBe(3);
    expect(logins.map(({ setCookie }) => setCookie.includes('Secure'))).toEqual([
      false,
      true,
      true,
    ]);
    expect(await statusWith({ ...logins[1].headers, Cookie: cookies.join('; ') })).toBe(200);
  });

  test('ends at a sign-out, and with its key or the secret that it came from', async () => {
    const { secret } = (await admin.post('/v1/keys', { name: 'made' })).body;
    const logins = await Promise.all(
      ['plain', secret, 'dropped', 'old', 'new'].map((key) => signIn(url, { key })),
    );
    const statuses = () => Promise.all(logins.map(({ headers }) => statusWith(headers)));
    expect(await statuses()).toEqual([200, 200, 200, 200, 200]);

    const out = await fetch(`${url}/v1/login`, { method: 'DELETE', headers: logins[0].headers });
    expect([out.status, out.headers.get('set-cookie')]).toEqual([
      204,
      expect.stringContaining('=; Max-Age=0'),
    ]);
    await admin.send('DELETE', '/v1/keys/made');
    writeKeys({ ...KEYS, dropped: undefined, rotated: { secrets: ['new'] } });
    await until(async () => (await statusWith(logins[2].headers)) === 401);
    expect(await statuses()).toEqual([401, 401, 401, 401, 200]);

    const names = logins.map(
      ({ headers }) => `errand:login:${hashSecret(headers['Errand-Login'])}`,
    );
    await until(async () => (await redis.exists(names)) === 1);
    writeKeys(KEYS);
    await until(async () => (await statusWith({ 'X-API-Key': 'old' })) === 200);
    expect(await statuses()).toEqual([401, 401, 401, 401, 200]);
  });

  test('loses its streams in every process at a sign-out, and other logins keep theirs', async () => {
    const [leaving, staying] = await Promise.all([0, 1].map(() => signIn(url, { key: 'plain' })));
    const [kept, cut] = await Promise.all(
      [staying, leaving].map(({ headers }) => fetch(`${elsewhere.url}/v1/events`, { headers })),
    );
    await fetch(`${url}/v1/login`, { method: 'DELETE', headers: leaving.headers });
    await expect(cut.text()).rejects.toThrow('terminated');

    const { id } = await admin.as('plain').submit({ prompt: stack.model.play(DONE).prompt });
    let read = '';
    for await (const text of kept.body.pipeThrough(new TextDecoderStream()))
      if ((read += text).includes(id)) break;
    expect(read).toContain(id);
  });

  test("is one of its key's latest hundred", async () => {
    const [first, spared] = [
      await signIn(url, { key: 'busy' }),
      await signIn(url, { key: 'plain' }),
    ];
    await Promise.all(Array.from({ length: 99 }, () => signIn(url, { key: 'busy' })));
    expect(await statusWith(first.headers)).toBe(200);
    await signIn(url, { key: 'busy' });
    expect([await statusWith(first.headers), await statusWith(spared.headers)]).toEqual([401, 200]);
  });

  test.each([
    [{ key: 'wrong' }, 401],
    [{ token: 'wrong' }, 401],
    [{ key: 'plain', token: 'both' }, 400],
    [{ key: 1 }, 400],
    [[], 400],
    [{ key: 'x'.repeat(20_000) }, 413],
  ])('is refused for a bad request (%#)', async (body, status) => {
    expect(await signIn(url, body)).toMatchObject({ status, setCookie: null });
  });
});

describe('a link', () => {
  test('from the start of errand serve signs in once, whichever process is asked', async () => {
    const token = tokenOf(await server.prints(/(http:\S+#\/login\S+)/));
    const tries = await Promise.all([url, elsewhere.url].map((at) => signIn(at, { token })));
    expect(tries.map(({ status }) => status).toSorted((a, b) => a - b)).toEqual([200, 401]);
    const { headers } = tries.find(({ status }) => status === 200);
    expect(await (await fetch(`${url}/v1/me`, { headers })).json()).toMatchObject({
      name: 'admin',
    });
  });

  test('from errand login has the public URL, is short-lived, and is no login itself', async () => {
    const env = { ERRAND_URL: elsewhere.url, ERRAND_API_KEY: 'plain' };
    const { stdout } = await stack.start('login', env).outcome();
    expect(stdout).toMatch(/^https:\/\/example.com\/errand\/#\/login\?token=\w+\n$/);
    const token = tokenOf(stdout);
    expect(await redis.ttl(`errand:link:${hashSecret(token)}`)).toBeCloseTo(600, -2);
    expect(await statusWith({ 'Errand-Login': token, Cookie: `errand_login_0=${token}` })).toBe(
      401,
    );
    expect((await signIn(url, { token })).status).toBe(200);
  });

  test('is given neither to a login nor for another key', async () => {
    const { headers } = await signIn(url, { key: 'plain' });
    expect((await fetch(`${url}/v1/login/link`, { method: 'POST', headers })).status).toBe(403);
    expect((await admin.post('/v1/login/link?key=plain')).status).toBe(403);
  });
});

test('the console is compressed and cached, and no page here runs or calls anything foreign', async () => {
  const [page, docs] = await Promise.all(['/', '/docs'].map((path) => fetch(url + path)));
  for (const { headers } of [page, docs]) {
    const policy = headers.get('content-security-policy').split(';');
    expect(policy).toEqual(
      expect.arrayContaining(["default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"]),
    );
  }
  expect(page.headers.get('cache-control')).toContain('max-age=0');
  const [script] = /assets\/[\w.-]+\.js/.exec(await page.text());
  expect(Object.fromEntries((await fetch(`${url}/${script}`)).headers)).toMatchObject({
    'content-encoding': expect.stringMatching(/gzip|br/),
    'cache-control': expect.stringContaining('immutable'),
    'x-content-type-options': 'nosniff',
  });
  expect(await admin.get('/assets/missing.js')).toMatchObject({ status: 404 });
});

test('a job finishes a clearing whose process died before it erased anything', async () => {
  const ask = (text) =>
    admin.run({ prompt: stack.model.playFor(text, DONE).prompt, session: 'died' });
  await ask('Forget this.');
  const { id } = (await admin.get('/v1/sessions/died')).body;
  await redis.hset(`errand:session:${id}`, 'clearings', '1');
  await ask('First.');
  await ask('Second.');
  const asked = stack.conversation('died').filter(({ role }) => role === 'user');
  expect(asked.map(({ content }) => content)).toEqual(['First.', 'Second.']);
});

describe('the recorder', () => {
  const recorderOf = (key, session, at = url) =>
    new Recorder(at, { 'X-API-Key': key }, { session });
  const bytes = (text) => Buffer.from(text);

  test('takes chunks in any process, and a repeated one only once', async () => {
    const [here, there] = [url, elsewhere.url].map((at) => recorderOf('plain', 'chunks', at));
    const { id, path } = await here.start('Audio/MP4; codecs=mp4a.40.2');
    expect(id).toMatch(/^[\da-f]{32}$/);
    expect(path).toMatch(
      new RegExp(String.raw`^recordings/rec_\d{8}_\d{6}_${id.slice(0, 6)}\.m4a$`),
    );
    expect(await there.post(id, {}, bytes('one '))).toEqual([200, '']);
    const repeats = [here, there, here].map((one) => one.post(id, { offset: '4' }, bytes('two ')));
    expect((await Promise.all(repeats)).map(([status]) => status)).toEqual([200, 200, 200]);
    await here.post(id, { offset: '4' }, bytes('two three'));
    expect(await here.post(id, { offset: '99' }, bytes('gap'))).toEqual([
      409,
      expect.stringContaining('13 bytes'),
    ]);
    expect(await admin.as('plain').file('chunks', path)).toBe('one two three');
  });

  test("refuses another key's or session's id, a bad request and a foreign page", async () => {
    const own = recorderOf('plain', 'refusals');
    const { id } = await own.start();
    const foreign = new Recorder(url, { 'X-API-Key': 'plain', Origin: 'http://127.0.0.1:2' });
    const answers = await Promise.all([
      recorderOf('busy', 'refusals').post(id),
      recorderOf('busy', 'refusals').post(`${id}/transcribe`),
      recorderOf('plain', 'chunks').post(id),
      own.post('0'.repeat(32)),
      own.post(id, { offset: '-1' }),
      own.post(`${id}/transcribe`, { lang: 'French' }),
      own.post('start', { type: 'video/webm' }),
      foreign.post('start', { type: 'audio/webm' }),
    ]);
    expect(answers.map(([status]) => status)).toEqual([404, 404, 404, 404, 400, 400, 415, 403]);
  });

  test("holds a recording to 100 MB, and to its key's disk and tools", async () => {
    const own = recorderOf('plain', 'large');
    const { id, path } = await own.start();
    truncateSync(join(stack.sessionFolder('large', 'plain'), 'workspace', path), 100 * 2 ** 20 - 1);
    expect(await own.post(id, {}, bytes('ab'))).toEqual([
      413,
      'recording too large (limit 100 MB)',
    ]);
    expect(await own.post(id, {}, bytes('a'))).toEqual([200, '']);

    const small = recorderOf('small', 'large');
    const refusal = await small.post((await small.start()).id, {}, Buffer.alloc(2 ** 21));
    expect(refusal).toEqual([429, expect.stringContaining('disk_mb')]);
    const deaf = recorderOf('deaf', 'large');
    expect(await deaf.transcribe((await deaf.start()).id)).toEqual([
      { type: 'error', message: expect.stringContaining('may use transcribe_audio') },
    ]);
  });

  test("removes a session's old audio when it records again, and says what is no recording", async () => {
    const own = recorderOf('plain', 'old');
    const old = await own.start();
    utimesSync(join(stack.sessionFolder('old', 'plain'), 'workspace', old.path), 1e9, 1e9);
    const { id } = await own.start('audio/webm', bytes('no sound'));
    expect(await own.post(old.id)).toEqual([404, 'Unknown recording']);
    expect(await own.transcribe(id)).toEqual([
      { type: 'error', message: expect.stringContaining('no sound from the file') },
    ]);
  });

  test('has a worker transcribe in parts, and the next worker go on where one has stopped', async () => {
    const own = recorderOf('plain', 'long', elsewhere.url);
    const { id } = await own.start('audio/webm', recordSilence(603));
    ears.texts.push(' One ', new Promise(() => undefined), 'two.');
    const transcribing = own.transcribe(id, 'EN');
    await until(() => ears.uploads.length === 2);
    await Promise.all([server.kill('SIGTERM'), stack.worker()]);
    const events = await transcribing;
    expect(events).toEqual([
      { type: 'progress', part: 1, total: 2 },
      { type: 'progress', part: 2, total: 2 },
      {
        type: 'done',
        path: expect.stringMatching(/^transcripts\/rec_\w+\.txt$/),
        text: 'One two.',
      },
    ]);
    expect(ears.uploads).toEqual([600, 3, 3].map((seconds) => ({ seconds, language: 'en' })));
    expect(await elsewhere.as('plain').file('long', events[2].path)).toBe('One two.');
  });
});
