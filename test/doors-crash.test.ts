import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import OpenAI from 'openai';
import { connectA2a, listAnswers, toMessage } from './support/a2a.js';
import { cleanUp, gate, until } from './support/basics.js';
import { collect, ofType } from './support/client.js';
import { connectMcp, MODERN } from './support/mcp-host.js';
import { HANG, sh } from './support/model.js';
import { SECRET, Stack } from './support/stack.js';

// One cluster for every protocol. Each story starts a job at the first API. The job runs a command,
// and its model says "Thinking". Then the worker is killed, and the reply starts again on another
// with "Second". Once every story has called `sawRestart`, the first API is killed too, and the
// model finishes with " try.". The stories go on at the second API.

const model = 'default';
const openai = (url, options = {}) =>
  new OpenAI({ baseURL: `${url}/openai/v1`, apiKey: SECRET, ...options });

/** Reads a stream that is going to be cut. */
async function readUntilCut(stream, onEvent) {
  await expect(async () => {
    for await (const event of stream) onEvent(event);
  }).rejects.toThrow(/terminated/);
}

const STORIES = {
  async "OpenAI's Responses resume with no gap"({ first, second, prompt, sawRestart }) {
    const events = [];
    const stream = await openai(first).responses.create({ model, input: prompt, stream: true });
    await readUntilCut(
      stream,
      (event) => events.push(event) && event.delta === 'Second' && sawRestart(),
    );
    const { id } = events[0].response;
    const { responses } = openai(second);
    const resume = { stream: true, starting_after: events.at(-1).sequence_number };
    for await (const event of await responses.retrieve(id, resume)) events.push(event);

    const replayed = [];
    for await (const event of await responses.retrieve(id, { stream: true })) replayed.push(event);
    expect(events).toEqual(replayed);
    expect(ofType(events, 'response.output_item.done').map(({ item }) => item)).toMatchObject([
      { type: 'mcp_call' },
      { status: 'incomplete', content: [{ text: 'Thinking' }] },
      { status: 'completed', content: [{ text: 'Second try.' }] },
    ]);
    expect((await responses.retrieve(id)).output_text).toBe('Second try.');
  },

  async "OpenAI's Chat stream says that its reply starts again"({ first, prompt, sawRestart }) {
    const messages = [{ role: 'user', content: prompt }];
    const stream = await openai(first).chat.completions.create({ model, messages, stream: true });
    let text = '';
    await readUntilCut(stream, ({ choices }) => {
      text += choices[0].delta.content;
      if (text.endsWith('Second')) sawRestart();
    });
    expect(text).toMatch(/^Thinking\n\n\[.* starts again\.\]\n\nSecond$/);
  },

  async "OpenAI's retry finds the job of its first attempt"({ first, second, prompt, sawRestart }) {
    let attempts = 0;
    const balance = (url, init) => fetch(attempts++ ? url.replace(first, second) : url, init);
    sawRestart();
    const messages = [{ role: 'user', content: prompt }];
    const { chat } = openai(first, { fetch: balance });
    const { choices } = await chat.completions.create({ model, messages });
    expect([attempts, choices[0].message.content]).toEqual([2, 'Second try.']);
  },

  async "MCP's call finds its job when it is made again"({ first, second, prompt, sawRestart }) {
    const call = { name: 'run_job', arguments: { prompt, idempotency_key: 'crash' } };
    const progress = [];
    const onprogress = ({ message }) =>
      progress.push(message) && message === 'Second' && sawRestart();
    const doomed = await connectMcp({ url: first, secret: SECRET }, MODERN);
    // The client reports a stream that was cut, but leaves its call to run out of time.
    const cut = new AbortController();
    Object.assign(doomed, { onerror: (error) => cut.abort(error) });
    const { signal } = cut;
    await expect(doomed.callTool(call, { onprogress, signal })).rejects.toThrow(/terminated/);
    expect(progress.join('|')).toMatch(/Thinking\|The model is asked again\.\|(Step 2\|)?Second$/);
    const { content } = await (await connectMcp({ url: second, secret: SECRET })).callTool(call);
    expect(content[0].text).toBe('Second try.');
  },

  async "A2A's stream replaces its text, and goes on"({ first, second, prompt, sawRestart }) {
    const message = toMessage(prompt);
    const events = [];
    await readUntilCut(
      (await connectA2a({ url: first, secret: SECRET })).sendMessageStream(message),
      (event) => events.push(event) && listAnswers(events).at(-1) === 'Second' && sawRestart(),
    );
    expect(listAnswers(events)).toEqual(['Thinking', '', 'Second']);
    const other = await connectA2a({ url: second, secret: SECRET }, 'HTTP+JSON');
    const rest = await collect(other.sendMessageStream(message));
    expect(rest[0].payload.value.id).toBe(events[0].payload.value.id);
    expect(listAnswers(rest).at(-1)).toBe('Second try.');
  },
};

let stack;
let survivor;
let loadedAtStart;
const runs = new Map();

/** Under NODE_DEBUG, Node names each chunk as it loads it, and a chunk's map names its sources. */
function listLoaded() {
  const chunks = new Set(
    survivor.process.stderr.match(/file:\/\/[^\s'"]+\/dist\/bundle\/\S+?\.js/g),
  );
  const readMap = (chunk) => JSON.parse(readFileSync(new URL(`${chunk}.map`), 'utf8'));
  return [...chunks].flatMap((chunk) => readMap(chunk).sources).join('\n');
}

beforeAll(async () => {
  stack = await Stack.open();
  let doomed, worker;
  [doomed, survivor, worker] = await Promise.all([
    stack.api(),
    stack.api({ NODE_DEBUG: 'esm' }),
    stack.worker({ ERRAND_LEASE_SECONDS: '2' }),
  ]);
  loadedAtStart = listLoaded();
  const apiKilled = gate();
  const reply = async (request, stream) => {
    if (worker.alive) return HANG(request, stream);
    stream.delta({ content: 'Second' });
    await apiKilled.opened;
    return { text: ' try.' };
  };
  const urls = { first: doomed.client.url, second: survivor.client.url };
  for (const [name, story] of Object.entries(STORIES)) {
    const { prompt } = stack.model.play(sh('echo once >> marks'), reply);
    const restart = gate();
    const done = story({ ...urls, prompt, sawRestart: restart.open });
    runs.set(name, { prompt, done, ready: Promise.race([restart.opened, done.catch(() => {})]) });
  }

  const jobs = await until(async () => {
    const { data } = (await doomed.client.get('/v1/jobs')).body;
    return data.length >= runs.size && data;
  });
  for (const { id } of jobs) await doomed.client.sees(id, 'text.delta');
  await worker.kill();
  await stack.worker();
  await Promise.all([...runs.values()].map(({ ready }) => ready));
  await doomed.process.kill();
  apiKilled.open();
});
afterAll(cleanUp);

test.each(Object.keys(STORIES))('after a worker and an API are killed, %s', async (name) => {
  const { prompt, done } = runs.get(name);
  await done;
  const { client } = survivor;
  const jobs = (await client.get('/v1/jobs')).body.data.filter((job) => job.prompt === prompt);
  expect(jobs).toHaveLength(1);
  const { body: job } = await client.get(`/v1/jobs/${jobs[0].id}?wait=60`);
  expect(job).toMatchObject({ status: 'completed', output: 'Second try.' });
  expect(await client.file(job.session, 'marks')).toBe('once\n');
});

test('an API loads a facade and its library only when a request needs them', () => {
  expect(loadedAtStart).not.toMatch(
    /facades\/(openai|mcp|a2a)\/|node_modules\/(openai|@a2a-js|@modelcontextprotocol\/(server|node))\//,
  );
  expect(listLoaded()).toMatch(/facades\/openai\//);
});
