import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { cleanUp, scratchFolder } from '../support/basics.js';
import { ofType } from '../support/client.js';
import { MINUTES, serveRealModel } from './serve.js';

let client;
let model;

beforeAll(async () => {
  const folder = scratchFolder();
  // errand is told of a window that the server does not have, so the server has to refuse.
  ({ client } = await serveRealModel(folder, {
    LLAMA_ARG_CTX_SIZE: '2048',
    ERRAND_CONTEXT_TOKENS: '32768',
  }));
  [{ name: model }] = (await client.get('/v1/models')).body.data;
  const tags = { id: model, tool_protocol: 'text', options: { temperature: 0, max_tokens: 200 } };
  writeFileSync(join(folder, 'errand.yaml'), JSON.stringify({ models: { tags } }));
}, 10 * MINUTES);
afterAll(cleanUp);

const runForEvents = async (request) => client.events((await client.submit(request)).id);

test(
  "a conversation that overflows the server's window goes on",
  async () => {
    await client.post('/v1/sessions', { name: 'long', distill: false });
    const events = [];
    for (let turn = 1; turn <= 4; turn++) {
      const list = Array.from(
        { length: 40 },
        (_, item) => `Shelf ${turn} holds crate number ${item}.`,
      );
      const prompt = `${list.join(' ')}\nUse no tool. Answer with the word OK.`;
      events.push(
        ...(await runForEvents({
          prompt,
          session: 'long',
          model_options: { temperature: 0, max_tokens: 100 },
        })),
      );
    }
    expect(ofType(events, 'job.completed')).toHaveLength(4);
    expect(ofType(events, 'step.reset').map(({ data }) => data.reason)).toContain(
      'the history was too long',
    );
    expect(ofType(events, 'context.changed').map(({ data }) => data.reason)).toContain(
      'summarised',
    );
    expect((await client.get('/v1/sessions/long/messages')).text).toContain(
      'Shelf 1 holds crate number 39.',
    );
  },
  20 * MINUTES,
);

test(
  "on the text protocol, the model calls a tool and gets the tool's result",
  async () => {
    const request = { model: 'tags', session: 'tags', limits: { steps: 6 } };
    await client.post('/v1/sessions', { name: 'tags', distill: false });
    const events = await runForEvents({
      ...request,
      prompt: 'Read the file code.txt and tell me the number in it.',
      files: [{ path: 'code.txt', content: 'The number is 4817.\n' }],
    });
    expect(events.at(-1).data).toMatchObject({ status: 'completed' });
    expect(JSON.stringify(ofType(events, 'text.delta'))).not.toContain('<tool>');

    // A very small model can take a result for a new request, so it is asked once more. It can only
    // know the number from a tool's result.
    const next = await runForEvents({
      ...request,
      prompt: 'What number did the file hold? Answer with the number only.',
    });
    expect(next.at(-1).data).toMatchObject({ output: expect.stringContaining('4817') });
  },
  10 * MINUTES,
);
