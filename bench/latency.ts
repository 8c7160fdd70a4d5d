import type { JobEvent } from '#protocol';
import { gate, sleep } from '../test/support/basics.js';
import { readEventStream } from '../test/support/client.js';
import { DONE, HANG, sh, startTestModel } from '../test/support/model.js';
import type { Script, Turn } from '../test/support/scripted-model.js';
import { sampleMedian, timeTask, print } from './measure.js';
import { serve } from './serve.js';

const CHUNKS = 101;
const CANCELS = 9;
/** A model thinks for longer than errand takes to store the step's start. */
const THINK_MS = 20;

export async function timeFirstChunk(): Promise<void> {
  const model = await startTestModel();
  const { client } = await serve(model.url);
  const middle = await sampleMedian(CHUNKS, async () => {
    const [following, seen] = [gate(), gate()];
    let sentAt = 0;
    const { prompt } = model.play(async (_, stream) => {
      await following.opened;
      await sleep(THINK_MS);
      sentAt = performance.now();
      stream.delta({ content: 'First. ' });
      return seen.opened.then(() => DONE);
    });
    const { id } = await client.submit({ prompt });
    let took: number | undefined;
    for await (const { type } of readEventStream(await client.fetch(`/v1/jobs/${id}/events`))) {
      following.open();
      if (type !== 'text.delta') continue;
      took ??= performance.now() - sentAt;
      seen.open();
    }
    return took ?? Number.NaN;
  });
  print('First chunk to the reader, median ms', middle.toFixed(1));
}

export async function timeCancels(): Promise<void> {
  const model = await startTestModel();
  const { client } = await serve(model.url);
  const cases: [name: string, turn: Turn | Script, underWay: JobEvent['type']][] = [
    ['a model call', HANG, 'text.delta'],
    ['a command', sh('echo up; sleep 60'), 'tool.output'],
    ['a stubborn command', sh("trap '' TERM; echo up; sleep 60"), 'tool.output'],
  ];
  for (const [name, turn, underWay] of cases) {
    const middle = await sampleMedian(CANCELS, async () => {
      const { id } = await client.submit({ prompt: model.play(turn).prompt });
      await client.sees(id, underWay);
      return timeTask(async () => {
        const { status } = await client.cancel(id);
        if (status !== 'cancelled') await client.ended(id);
      });
    });
    print(`Cancel ${name}, median ms`, middle.toFixed(1));
  }
}
