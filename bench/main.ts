import { availableParallelism, cpus, loadavg } from 'node:os';
import { fileURLToPath } from 'node:url';
import type { JobEvent } from '#protocol';
import type { Script, Turn } from '#scripted-model';
import { cleanUp, scratchFolder } from '../test/support/basics.js';
import { Client } from '../test/support/client.js';
import { HANG, sh, startTestModel } from '../test/support/model.js';
import { errand, Process } from '../test/support/process.js';
import { runFloorJob } from './floor.js';
import { medianOf, milliseconds, perSecond, type Task } from './measure.js';
import { checkAnswer, PROMPT } from './standard-job.js';

const WARM_UP_JOBS = 96;
const JOBS_ALONE = 51;
const JOBS_TOGETHER = 320;
const AT_ONCE = 32;
const CANCELS = 9;

function print(...cells: string[]): void {
  const [name = '', ...figures] = cells;
  process.stdout.write(`${name.padEnd(36)}${figures.map((cell) => cell.padStart(9)).join('')}\n`);
}

/** `errand serve` on its default settings. */
async function serve(modelUrl: string): Promise<Client> {
  const server = errand(['serve'], scratchFolder(), {
    ERRAND_PORT: '0',
    ERRAND_MODEL_URL: modelUrl,
  });
  return new Client(
    await server.prints(/listening on (http:[^,]+),/),
    await server.prints(/Bearer (\w+)"/),
  );
}

async function compareWithFloor(): Promise<void> {
  const model = new Process([
    process.execPath,
    fileURLToPath(new URL('model.js', import.meta.url)),
  ]);
  const modelUrl = await model.prints(/(http:.*)\n/);
  const client = await serve(modelUrl);
  const folder = scratchFolder();
  const floorJob: Task = () => runFloorJob(modelUrl, folder);
  const errandJob: Task = async () => {
    const { output, error } = await client.run({ prompt: PROMPT });
    checkAnswer(output ?? error?.message);
  };
  const compare = async (name: string, measure: (job: Task) => Promise<number>): Promise<void> => {
    const floor = await measure(floorJob);
    const ours = await measure(errandJob);
    print(name, ours.toFixed(1), floor.toFixed(1), (ours / floor).toFixed(2));
  };

  for (const job of [errandJob, floorJob]) await perSecond(WARM_UP_JOBS, AT_ONCE, job);
  print('', 'errand', 'floor', 'ratio');
  await compare('One job alone, median ms', (job) => medianOf(JOBS_ALONE, () => milliseconds(job)));
  await compare(`${AT_ONCE} at once, jobs per second`, (job) =>
    perSecond(JOBS_TOGETHER, AT_ONCE, job),
  );
}

async function timeCancels(): Promise<void> {
  const model = await startTestModel();
  const client = await serve(model.url);
  const cases: [name: string, turn: Turn | Script, underWay: JobEvent['type']][] = [
    ['a model call', HANG, 'text.delta'],
    ['a command', sh('echo up; sleep 60'), 'tool.output'],
    ['a stubborn command', sh("trap '' TERM; echo up; sleep 60"), 'tool.output'],
  ];
  for (const [name, turn, underWay] of cases) {
    const median = await medianOf(CANCELS, async () => {
      const { id } = await client.submit({ prompt: model.play(turn).prompt });
      await client.sees(id, underWay);
      return milliseconds(async () => {
        const { status } = await client.cancel(id);
        if (status !== 'cancelled') await client.ended(id);
      });
    });
    print(`Cancel ${name}, median ms`, median.toFixed(1));
  }
}

print(
  `${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.version}, load ${loadavg()[0]}`,
);
for (const part of [compareWithFloor, timeCancels]) await part().finally(cleanUp);
