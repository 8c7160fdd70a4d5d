import { createServer } from 'node:http';
import { afterEach, expect, jest, test } from '@jest/globals';
import { getGlobalDispatcher, MockAgent, setGlobalDispatcher } from 'undici';
import { startScriptedModel } from '../../../test/support/scripted-model.js';
import {
  cleanUp,
  freePort,
  listenOnLoopback,
  onCleanup,
  until,
} from '../../../test/support/basics.js';
import { connectModels } from '../index.js';

afterEach(cleanUp);

const TOOLS = [
  { name: 'sh', description: 'Runs.', parameters: { type: 'object', properties: {} } },
];
const REQUEST = {
  model: 'm',
  instructions: 'Hi.',
  messages: [{ role: 'user', content: 'Go.' }],
  tools: TOOLS,
};

function providerAt(url, { key, model, ...options } = {}) {
  const provider = connectModels(
    {
      providers: { default: { url, key, retry: { firstDelayMs: 1 } } },
      models: {},
      defaultModel: model,
    },
    { firstTokenSeconds: 30, idleSeconds: 30, ...options },
  );
  onCleanup(() => provider.close());
  return provider;
}

/** Each attempt gets the next handler. */
async function ask(
  attempts,
  { signal = new AbortController().signal, onText = () => {}, ...options } = {},
) {
  const streams = [];
  const server = await startScriptedModel((_, stream) => {
    streams.push(stream);
    return attempts[Math.min(streams.length, attempts.length) - 1](stream) && undefined;
  });
  onCleanup(() => server.close());
  const heard = [];
  const listener = {
    onText: (text) => (heard.push(text), onText()),
    onReasoning: (text) => heard.push(`(${text})`),
    onRetry: () => heard.push('RESET'),
    onWarning: (code) => heard.push(code),
  };
  const reply = await providerAt(server.url, options)
    .reply(REQUEST, listener, signal)
    .catch((error) => error);
  return { reply, heard, streams };
}

const good = (stream) => stream.finish({ text: 'ok' });
const refuse =
  (status, body, headers = {}) =>
  (stream) =>
    stream.response.writeHead(status, headers).end(body);
const halfCall = {
  tool_calls: [{ index: 0, id: 'a', function: { name: 'sh', arguments: '{"cmd":"rm' } }],
};

test('text, reasoning, calls and usage are assembled', async () => {
  const calls = [
    { id: 'a', name: 'sh', arguments: { cmd: 'é😀' } },
    { id: 'b', name: 'sh', arguments: {} },
  ];
  const { reply, heard } = await ask([
    (s) => s.delta({ reasoning_content: 'hm' }).finish({ text: 'a b', calls }),
  ]);
  expect(heard).toEqual(['(hm)', 'a ', 'b']);
  expect(reply).toMatchObject({
    text: 'a b',
    calls,
    usage: { input_tokens: 100, output_tokens: 10 },
  });
});

test.each([
  ['ends early', (s) => s.delta({ content: 'x' }).delta(halfCall).response.end()],
  [
    'breaks',
    (s) =>
      s
        .delta({ content: 'x' })
        .delta(halfCall)
        .response.write('', () => s.response.destroy()),
  ],
  [
    'reports an error',
    (s) =>
      s
        .delta({ content: 'x' })
        .chunk({ error: { message: 'no' } })
        .finish({}),
  ],
  ['goes silent', (s) => s.delta({ content: 'x' })],
  [
    'sends only comments and empty chunks',
    (s) => {
      s.delta({ content: 'x' });
      const timer = setInterval(() => s.raw(': keep-alive\n\n').delta({}), 50);
      s.response.on('close', () => clearInterval(timer));
    },
  ],
])('a stream that %s is reset and asked again, with nothing kept', async (_, broken) => {
  const { reply, heard } = await ask([broken, good], { idleSeconds: 1 });
  expect(heard.slice(heard.indexOf('RESET'))).toEqual(['RESET', 'ok']);
  expect(reply).toMatchObject({ text: 'ok', calls: [] });
});

test('[DONE] ends the reply although the socket stays open, and the socket is then closed', async () => {
  const { reply, streams } = await ask([(s) => s.delta({ content: 'ok' }).raw('data: [DONE]\n\n')]);
  expect(reply.text).toBe('ok');
  await until(() => streams[0].response.closed);
});

test('the first token may take longer than a gap between tokens', async () => {
  jest.useFakeTimers({ doNotFake: ['nextTick', 'queueMicrotask', 'setImmediate'] });
  onCleanup(() => jest.useRealTimers());
  function slow(stream) {
    jest.advanceTimersByTime(599_000);
    good(stream);
  }
  const { reply, heard } = await ask([slow], { firstTokenSeconds: 600, idleSeconds: 1 });
  expect([reply.text, heard]).toEqual(['ok', ['ok']]);
});

test("a request avoids the process's shared dispatcher, which gives up after 300 s", async () => {
  const shared = getGlobalDispatcher();
  const offline = new MockAgent();
  offline.disableNetConnect();
  setGlobalDispatcher(offline);
  onCleanup(() => setGlobalDispatcher(shared));
  expect((await ask([good])).reply.text).toBe('ok');
});

test('a server that never answers runs into the first-token limit', async () => {
  const { reply, heard } = await ask([() => {}, good], { firstTokenSeconds: 1 });
  expect([reply.text, heard]).toEqual(['ok', ['RESET', 'ok']]);
});

test('an abort in mid stream closes the socket, and nothing is retried or heard after it', async () => {
  const stop = new AbortController();
  const outcomes = [];
  const flowing = (s) => s.delta({ content: 'a' }).delta({ content: 'b' }).delta({ content: 'c' });
  const { reply, heard, streams } = await ask([flowing], {
    signal: stop.signal,
    onText: () => stop.abort('why'),
    onAttempt: ({ outcome }) => outcomes.push(outcome),
  });
  expect(reply).toBe('why');
  await until(() => streams[0].response.closed && outcomes.length > 0);
  expect([heard, outcomes, streams.length]).toEqual([['a'], ['aborted'], 1]);
});

test.each([
  ['length', 'cut off'],
  ['tool_calls', 'not a valid JSON object'],
])('arguments that stop short (%s) are never completed', async (reason, words) => {
  const { reply } = await ask([(s) => s.delta(halfCall, reason).response.end()]);
  expect(reply.calls).toEqual([
    { id: 'a', name: 'sh', arguments: {}, defect: expect.stringContaining(words) },
  ]);
});

test.each([
  [400, '{"detail":"too long"}', {}, 1, /400: .*too long/, false],
  [401, '{"error":{"message":"bad key sk-1"}}', {}, 1, /401: bad key \[model key\]$/, false],
  [429, '{"error":"later"}', { 'Retry-After': '200000' }, 1, /429: later/, true],
  [504, '<h1>Gateway</h1>', { 'Retry-After': '0' }, 4, /504: <h1>Gateway/, true],
  [200, '<h1>Welcome</h1>', { 'Content-Type': 'text/html' }, 1, /not with a stream/, false],
])(
  "%i %s fails with the server's words",
  async (status, body, headers, attempts, message, retryable) => {
    const { reply, streams } = await ask([refuse(status, body, headers)], { key: 'sk-1' });
    expect(reply).toMatchObject({ message: expect.stringMatching(message), retryable });
    expect(streams).toHaveLength(attempts);
  },
);

test('a placeholder key that is part of ordinary words does not hide an overflow', async () => {
  const body = '{"error":"maximum context length is 4096 tokens"}';
  const { reply } = await ask([refuse(400, body)], { key: 'x' });
  expect(reply.counts).toMatchObject({ windowTokens: 4096 });
});

test('a chunk that never ends is given up, and is not asked for again', async () => {
  const { reply, streams } = await ask([(s) => s.raw(`data: ${'x'.repeat(65 * 2 ** 20)}`)]);
  expect([reply.message, streams.length]).toEqual(['A chunk is over 64 MB.', 1]);
});

test('a request follows a redirect with its body', async () => {
  const target = await startScriptedModel(({ messages }) => ({ text: messages[1].content }));
  onCleanup(() => target.close());
  const { heard } = await ask([refuse(307, '', { Location: `${target.url}/chat/completions` })]);
  expect(heard).toEqual(['Go.']);
});

test('a reply that reaches its output limit before any text says that it was cut off', async () => {
  const { reply, heard } = await ask([(s) => s.delta({}, 'length').response.end()]);
  expect([heard, reply.retryable]).toEqual([['reply_truncated'], false]);
});

test('no key is sent unless one is configured', async () => {
  const sent = async (key) =>
    (await ask([good], { key })).streams[0].response.req.headers.authorization;
  expect([await sent(undefined), await sent('k')]).toEqual([undefined, 'Bearer k']);
});

test('a server with several models, or none at all, is named as the cause', async () => {
  const server = createServer((_, response) => {
    response.setHeader('Content-Type', 'application/json').end('{"data":[{"id":"a"},{"id":"b"}]}');
  });
  onCleanup(() => server.close());
  const several = providerAt(`http://127.0.0.1:${await listenOnLoopback(server)}/v1`);
  await expect(several.defaultModel()).rejects.toThrow(/several models \(a, b\). Set ERRAND_MODEL/);
  await expect(
    providerAt(`http://127.0.0.1:${await freePort()}/v1`).defaultModel(),
  ).rejects.toThrow(/ECONNREFUSED/);
});
