import { cleanUp, gate, sleep, until } from '../test/support/basics.js';
import { type Client, ofType } from '../test/support/client.js';
import { DONE, sh, startTestModel } from '../test/support/model.js';
import { redisClient } from '../test/support/redis.js';
import { Stack } from '../test/support/stack.js';
import { median, sampleMedian, timeTask, measureRate, print } from './measure.js';
import { measureMegabytes, serve } from './serve.js';

const STARTS = 5;
const IDLE_MS = 3000;
const CROWD = 1000;
const CROWD_SECONDS = 30;
const CHUNK_EVERY_MS = 500;
const QUEUED = 100_000;
const WAITING = 10_000;
const AT_ONCE = 64;
const REQUESTS = 501;

export async function measureIdle(): Promise<void> {
  const sizes: number[] = [];
  const ready = await sampleMedian(STARTS, async () => {
    const { url } = await startTestModel();
    const start = performance.now();
    const { client, pid } = await serve(url);
    await until(async () => (await client.get('/readyz')).status === 200);
    const took = performance.now() - start;
    await sleep(IDLE_MS);
    sizes.push(measureMegabytes(pid));
    await cleanUp();
    return took;
  });
  print('Ready after, median ms', ready.toFixed(0));
  print('Idle, with its Redis, MB', median(sizes).toFixed(0));
}

export async function measureCrowd(): Promise<void> {
  const model = await startTestModel();
  const { client, pid } = await serve(model.url, { ERRAND_CONCURRENCY: String(CROWD) });
  const over = gate();
  const { prompt, requests } = model.play(async (_, stream) => {
    const timer = setInterval(() => stream.delta({ content: 'word ' }), CHUNK_EVERY_MS);
    await over.opened;
    clearInterval(timer);
    return DONE;
  });
  const stories: ReturnType<Client['events']>[] = [];
  await measureRate(CROWD, AT_ONCE, async () =>
    stories.push(client.events((await client.submit({ prompt })).id)),
  );
  await until(() => requests.length >= CROWD, 300);
  let peak = 0;
  for (let second = 0; second < CROWD_SECONDS; second++) {
    peak = Math.max(peak, await sleep(1000, measureMegabytes(pid)));
  }
  over.open();
  const events = (await Promise.all(stories)).flat();
  print(`${CROWD} streaming: completed`, String(ofType(events, 'job.completed').length));
  print(`${CROWD} streaming: takeovers`, String(ofType(events, 'job.resumed').length));
  print(`${CROWD} streaming: peak MB in all`, peak.toFixed(0));
}

export async function measureBacklog(): Promise<void> {
  const stack = await Stack.open({ config: { keys: { admin: { max_queued: 2 * QUEUED } } } });
  const { client } = await stack.api();
  const redis = redisClient(stack.redisUrl);
  const { id } = await client.submit({ prompt: 'Wait.' });
  const requests = {
    submit: () => client.submit({ prompt: 'Wait.' }),
    get: () => client.job(id),
    list: () => client.get('/v1/jobs'),
  };
  async function timeRequests(): Promise<number[]> {
    const times: number[] = [];
    for (const request of Object.values(requests))
      times.push(await sampleMedian(REQUESTS, () => timeTask(request)));
    return times;
  }

  await timeRequests();
  const empty = await timeRequests();
  const worker = await stack.worker();
  const { prompt } = stack.model.play(sh('true'));
  await measureRate(WAITING, AT_ONCE, () => client.run({ prompt, approvals: { sh: 'ask' } }));
  await worker.kill('SIGTERM');
  await measureRate(QUEUED, AT_ONCE, requests.submit);
  await until(async () => (await redis.info('persistence')).includes('aof_rewrite_in_progress:0'));
  const full = await timeRequests();

  const counts = await redis.hgetall('errand:counts');
  print(`${counts.queued} queued, ${counts.waiting} waiting`, 'full', 'empty', 'ratio');
  for (const [index, name] of Object.keys(requests).entries()) {
    const [late = Number.NaN, early = Number.NaN] = [full[index], empty[index]];
    print(`  ${name}, median ms`, late.toFixed(2), early.toFixed(2), (late / early).toFixed(2));
  }
  const bytes = Number(/^used_memory:(\d+)/m.exec(await redis.info('memory'))?.[1]);
  print("  Redis's memory for a job, KB", (bytes / (QUEUED + WAITING) / 1024).toFixed(2));
}
