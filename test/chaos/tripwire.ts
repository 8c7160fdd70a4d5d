// Loaded into a worker with `node --import`, so that errand itself needs no hook for tests.
import fs, { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { basename } from 'node:path';
import type * as Ioredis from 'ioredis';
import { findNextStop, Trap } from './trap.js';

const BUNDLED_IOREDIS = new URL('../../bundle/cli/ioredis.js', import.meta.url).href;
// oxlint-disable-next-line typescript/no-unsafe-assignment -- the copy that the worker uses
const bundled: { default: typeof Ioredis } = await import(BUNDLED_IOREDIS);
const { Redis } = bundled.default;

const file = process.env.TRAP_FILE ?? '';
let stepsTaken = 0;

/** Notes a step and stops before it, or gives what to call after it. */
function step(name: string, job: string | undefined): (() => void) | undefined {
  if (!existsSync(file)) return undefined;
  const trap = Trap.parse(JSON.parse(readFileSync(file, 'utf8')));
  if (job !== undefined && job <= trap.newerThan) return undefined;
  const number = ++stepsTaken;
  appendFileSync(trap.stepsFile, `${process.pid} ${number} ${name}\n`);
  const chosen = findNextStop(trap);
  if (chosen?.pid !== process.pid || chosen.number !== number) return undefined;
  const stop = (): void => void process.kill(process.pid, trap.signal);
  if (trap.when === 'after') return stop;
  stop();
  return undefined;
}

const findJobId = (text: string): string | undefined => /job_[\da-zA-Z]{22}/.exec(text)?.[0];

// A script is sent by its hash, so its name is only known where it is called.
let script: string | undefined;
const defineCommand: unknown = Reflect.get(Redis.prototype, 'defineCommand');
const sendCommand: unknown = Reflect.get(Redis.prototype, 'sendCommand');
const { renameSync } = fs;

function callOn(target: unknown, method: unknown, args: unknown[]): unknown {
  if (typeof method !== 'function') throw new Error('ioredis has changed.');
  return Reflect.apply(method, target, args);
}

Redis.prototype.defineCommand = function (name, definition): void {
  callOn(this, defineCommand, [name, definition]);
  const run: unknown = Reflect.get(this, name);
  Reflect.set(this, name, function (this: unknown, ...args: unknown[]): unknown {
    script = name;
    try {
      return callOn(this, run, args);
    } finally {
      script = undefined;
    }
  });
};

Redis.prototype.sendCommand = function (command: Ioredis.Command, stream?: unknown): unknown {
  const job = findJobId(command.args.slice(0, 20).join(' '));
  const name = script ?? command.name;
  // Locks are renewed by the clock, and would shift the count from one job to the next.
  const after = job && !name.startsWith('extendLocks') ? step(name, job) : undefined;
  const reply = callOn(this, sendCommand, [command, stream]);
  after?.();
  return reply;
};

fs.renameSync = (from, to): void => {
  // A patch is named after its job, and a step must have the same name in every job.
  const name = basename(String(to)).replace(/^job_\w+\./, '');
  const after = step(`rename ${name}`, findJobId(String(from)));
  renameSync(from, to);
  after?.();
};
fs.promises.rename = async (from, to): Promise<void> => fs.renameSync(from, to);
syncBuiltinESMExports();
