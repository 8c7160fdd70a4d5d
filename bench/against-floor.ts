import { fileURLToPath } from 'node:url';
import { scratchFolder, until } from '../test/support/basics.js';
import { Process } from '../test/support/process.js';
import { redisClient } from '../test/support/redis.js';
import { runFloorJob } from './floor.js';
import { median, sampleMedian, timeTask, measureRate, print, type Task } from './measure.js';
import { serve } from './serve.js';
import { checkAnswer, PROMPT } from './standard-job.js';

const WARM_UP_JOBS = 640;
const ROUNDS = 5;
const JOBS_ALONE = 31;
const JOBS_TOGETHER = 320;
const AT_ONCE = 32;

export async function compareWithFloor(): Promise<void> {
  const model = new Process([
    process.execPath,
    fileURLToPath(new URL('model.js', import.meta.url)),
  ]);
  const modelUrl = await model.prints(/(http:.*)\n/);
  const { client, redisSocket } = await serve(modelUrl);
  const redis = redisClient(redisSocket);
  const folder = scratchFolder();
  const floorJob: Task = () => runFloorJob(modelUrl, folder);
  const errandJob: Task = async () => {
    const { output, error } = await client.run({ prompt: PROMPT });
    checkAnswer(output ?? error?.message);
  };
  /** What errand does after a job's answer is paid for in its own time, not in the floor's. */
  const settled = (): Promise<unknown> =>
    until(async () => (await redis.zcount('errand:due', 0, Date.now() + 60_000)) === 0);

  async function compare(name: string, measure: (job: Task) => Promise<number>): Promise<void> {
    const floors: number[] = [];
    const ours: number[] = [];
    while (ours.length < ROUNDS) {
      await settled();
      floors.push(await measure(floorJob));
      ours.push(await measure(errandJob));
    }
    print(
      name,
      median(ours).toFixed(1),
      median(floors).toFixed(1),
      (median(ours) / median(floors)).toFixed(2),
    );
  }

  async function redisFigures(): Promise<number[]> {
    await settled();
    const info = await redis.info();
    const figure = (name: string): number =>
      Number(new RegExp(`^${name}:(.*)`, 'm').exec(info)?.[1]);
    return [
      (figure('used_cpu_sys') + figure('used_cpu_user')) * 1000,
      figure('total_net_input_bytes') / 1024,
    ];
  }

  for (const job of [floorJob, errandJob]) await measureRate(WARM_UP_JOBS, AT_ONCE, job);
  print('', 'errand', 'floor', 'ratio');
  await compare('One job alone, median ms', (job) => sampleMedian(JOBS_ALONE, () => timeTask(job)));
  const before = await redisFigures();
  await compare(`${AT_ONCE} at once, jobs per second`, (job) =>
    measureRate(JOBS_TOGETHER, AT_ONCE, job),
  );
  const after = await redisFigures();
  for (const [index, name] of [
    "Redis's CPU for a job, ms",
    'Sent to Redis for a job, KB',
  ].entries()) {
    print(name, (((after[index] ?? 0) - (before[index] ?? 0)) / ROUNDS / JOBS_TOGETHER).toFixed(2));
  }
}
