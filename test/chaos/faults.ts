import { sleep } from '../support/basics.js';
import type { Process } from '../support/process.js';
import type { Cluster } from './cluster.js';
import type { Random } from './random.js';

interface Targets {
  cluster: Cluster;
  /** The workers that are up and awake. A fault takes its victim out, and puts one back. */
  workers: Process[];
  leaseMs: number;
}

/** Strikes one part, and resolves when that part is whole again. `roll` is from 0 to 1. */
interface Fault {
  name: string;
  /** A fault waits while this many of its part are down already. */
  part: { atOnce: number };
  strike(targets: Targets, roll: number): Promise<void>;
}

const WORKERS = { atOnce: 2 };
const APIS = { atOnce: 1 };
const REDIS = { atOnce: 1 };

function takeWorker({ workers }: Targets, roll: number): Process {
  const [worker] = workers.splice(Math.floor(roll * workers.length), 1);
  if (!worker) throw new Error('No worker is left to strike.');
  return worker;
}

const FAULTS: Fault[] = [
  {
    name: 'worker SIGKILL',
    part: WORKERS,
    async strike(targets, roll) {
      const worker = takeWorker(targets, roll);
      targets.cluster.losses.push({ pid: worker.pid, at: Date.now() });
      await worker.kill();
      targets.workers.push(await targets.cluster.stack.worker());
    },
  },
  {
    name: 'worker SIGSTOP',
    part: WORKERS,
    async strike(targets, roll) {
      const worker = takeWorker(targets, roll);
      targets.cluster.losses.push({ pid: worker.pid, at: Date.now() });
      worker.signal('SIGSTOP');
      await sleep(targets.leaseMs * (0.6 + 1.4 * roll));
      worker.signal('SIGCONT');
      targets.workers.push(worker);
    },
  },
  {
    name: 'worker SIGTERM',
    part: WORKERS,
    async strike(targets, roll) {
      const worker = takeWorker(targets, roll);
      const exitCode = await worker.kill('SIGTERM');
      if (exitCode !== 0) throw new Error(`A worker exited with ${exitCode}:\n${worker.stderr}`);
      targets.workers.push(await targets.cluster.stack.worker());
    },
  },
  {
    name: 'API SIGKILL',
    part: APIS,
    async strike({ cluster: { apis, stack } }, roll) {
      const place = Math.floor(roll * apis.length);
      await apis[place]?.process.kill();
      apis[place] = await stack.api();
    },
  },
  {
    name: 'Redis SIGKILL',
    part: REDIS,
    async strike({ cluster: { redis }, leaseMs }, roll) {
      await redis.process?.kill();
      // Most outages are short, and some outlast every lock.
      await sleep(leaseMs * 1.5 * roll ** 3);
      await redis.start();
    },
  },
  {
    name: 'dropped Redis replies',
    part: REDIS,
    strike: ({ cluster }, roll) => cluster.proxy.dropReplies(50 + 250 * roll),
  },
];

/** Injects every fault in shuffled rounds, until `isOver` after a round. Gives their names. */
export async function injectFaults(
  targets: Targets,
  random: Random,
  isOver: () => boolean,
): Promise<string[]> {
  const dealt: string[] = [];
  const healing = new Map<Promise<void>, Fault['part']>();
  do {
    for (const fault of random.shuffled(FAULTS)) {
      await sleep(targets.leaseMs * random.between(0.1, 0.6));
      const down = [...healing].filter(([, part]) => part === fault.part);
      if (down.length >= fault.part.atOnce) await Promise.race(down.map(([healed]) => healed));
      const healed: Promise<void> = fault
        .strike(targets, random.between(0, 1))
        .then(() => void healing.delete(healed));
      // A failure stays in the map, and is thrown where that is awaited.
      healed.catch(() => undefined);
      healing.set(healed, fault.part);
      dealt.push(fault.name);
    }
  } while (!isOver());
  await Promise.all(healing.keys());
  return dealt;
}
