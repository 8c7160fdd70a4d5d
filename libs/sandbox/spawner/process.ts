import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync } from 'node:fs';
import { constants } from 'node:os';
import { Readable, Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { Exit, Launch, StopCause } from './messages.js';
import { openPipe } from './descriptors.js';

const KILL_AFTER_MS = 300;
/** Without a sandbox, a process that left the group can hold the pipe open for ever. */
const DRAIN_MS = 300;

interface Supervised {
  child: ChildProcess;
  /** Standard output, then standard error unless it shares that pipe. */
  outputs: Readable[];
  /** Resolves once the tree is gone and its output has been read. */
  ended: Promise<Exit>;
  stop: (cause: StopCause) => void;
}

interface Wiring {
  stdin: 'ignore' | 'pipe' | number;
  outputs: 'merged' | 'apart';
}

export function startProcess(launch: Launch, wiring: Wiring): Supervised {
  const { child, outputs } = spawnWired(launch, wiring);
  const drained = Promise.allSettled(outputs.map((stream) => once(stream, 'close')));
  const leader = launch.confined ? sandboxLeader(child) : Promise.resolve(child.pid);
  const timers: NodeJS.Timeout[] = [];
  let stopped: StopCause | undefined;
  let exited = false;

  function signalTree(signal: NodeJS.Signals): void {
    void leader.then((pid) => {
      if (exited || pid === undefined) return;
      kill(-pid, signal);
      // A sandbox that is still being set up has no group of its own yet.
      if (signal === 'SIGKILL') kill(pid, signal);
    });
  }

  function stop(cause: StopCause): void {
    if (stopped || exited) return;
    stopped = cause;
    signalTree('SIGTERM');
    timers.push(setTimeout(() => signalTree('SIGKILL'), KILL_AFTER_MS));
  }

  async function finish(): Promise<Exit> {
    try {
      await once(child, 'exit');
      const { exitCode: code, signalCode } = child;
      const exitCode = code ?? 128 + (signalCode ? constants.signals[signalCode] : 0);
      exited = true;
      if (!launch.confined && child.pid !== undefined) kill(-child.pid, 'SIGKILL');
      await Promise.race([drained, new Promise((done) => timers.push(setTimeout(done, DRAIN_MS)))]);
      return { exitCode, stopped };
    } finally {
      for (const timer of timers) clearTimeout(timer);
      for (const stream of outputs) stream.destroy();
    }
  }

  return { child, outputs, ended: finish(), stop };
}

function spawnWired(launch: Launch, wiring: Wiring): Pick<Supervised, 'child' | 'outputs'> {
  const count = wiring.outputs === 'merged' ? 1 : 2;
  const length = process.platform === 'linux' ? count : 0;
  const pipes = Array.from({ length }, () => openPipe(launch.owner));
  const [out = 'pipe', errors = out] = pipes.map(({ writeFd }): number | 'pipe' => writeFd);
  const extra = launch.confined ? ['info', ...launch.inputs].map(() => 'pipe' as const) : [];
  try {
    const child = spawn(launch.program, launch.args, {
      cwd: launch.cwd,
      env: launch.env,
      ...(launch.startsAsRoot ? {} : launch.owner),
      stdio: [wiring.stdin, out, errors, ...extra],
      detached: true,
    });
    for (const [index, input] of launch.inputs.entries()) {
      const stream = child.stdio.at(4 + index);
      // A bwrap that fails early reads none of these, and says why on its own.
      if (stream instanceof Writable) stream.on('error', () => undefined).end(input);
    }
    const own = [child.stdout, child.stderr].filter((stream) => stream !== null);
    return { child, outputs: [...pipes.map(({ reader }) => reader), ...own] };
  } finally {
    for (const { writeFd } of pipes) closeSync(writeFd);
  }
}

/** Finds the sandbox's first process, since killing bwrap itself can leave orphans. */
async function sandboxLeader(child: ChildProcess): Promise<number | undefined> {
  const info = child.stdio[3];
  const report = info instanceof Readable ? await text(info).catch(() => '') : '';
  const pid = /"child-pid":\s*(\d+)/.exec(report)?.[1];
  return pid === undefined ? child.pid : Number(pid);
}

function kill(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has ended already.
  }
}
