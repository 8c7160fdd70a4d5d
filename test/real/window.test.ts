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

const eventsOf = async (request) => client.events((await client.submit(request)).id);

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
        ...(await eventsOf({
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
  'a job runs on the text protocol',
  async () => {
    const events = await eventsOf({
      prompt: 'Read the file code.txt and tell me the number in it.',
      model: 'tags',
      files: [{ path: 'code.txt', content: 'The number is 4817.\n' }],
      limits: { steps: 6 },
    });
    expect(
      ofType(events, 'tool.ended')
        .map(({ data }) => data.output)
        .join(),
    ).toContain('4817');
    // A very small model writes the tag, and can still miss the point of what it then reads.
    expect(events.at(-1).data).toMatchObject({ status: 'completed' });
    expect(JSON.stringify(ofType(events, 'text.delta'))).not.toContain('<tool>');
  },
  10 * MINUTES,
);
