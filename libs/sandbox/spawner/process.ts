import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync } from 'node:fs';
import { constants } from 'node:os';
import { Readable, Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import spawn from 'cross-spawn';
import type { Member, Membership } from '../groups/groups.js';
import { IS_WINDOWS } from '../platform.js';
import { type Exit, FIRST_INPUT_FD, INFO_FD, type Launch, type StopCause } from './messages.js';
import { createGate, type Gate, openPipe } from './descriptors.js';
import { endedByShutdown, kill, killTree } from './signals.js';

const KILL_AFTER_MS = 300;
/** Without a sandbox, a process that left the group can hold the pipe open for ever. */
const DRAIN_MS = 300;

/** Takes a command into its job's group. */
export type Admit = (member: Member) => Membership;

interface Ending extends Exit {
  /** Says which limit the command met. */
  note?: string;
}

interface Supervised {
  child: ChildProcess;
  /** Standard output, then standard error unless it shares that pipe. */
  outputs: Readable[];
  /** Resolves once the tree is gone and its output has been read. */
  ended: Promise<Ending>;
  stop: (cause: StopCause) => void;
}

interface Wiring {
  stdin: 'ignore' | 'pipe' | number;
  outputs: 'merged' | 'apart';
}

export function startProcess(launch: Launch, wiring: Wiring, admit: Admit): Supervised {
  const { confined } = launch;
  const startedAt = performance.now();
  const gate = confined ? createGate() : undefined;
  const { child, outputs } = spawnWired(launch, wiring, gate);
  const drained = Promise.allSettled(outputs.map((stream) => once(stream, 'close')));
  const leader = confined ? sandboxLeader(child) : Promise.resolve(child.pid);
  const timers: NodeJS.Timeout[] = [];
  let stopped: StopCause | undefined;
  let note: string | undefined;
  let exited = false;

  function signal(send: (pid: number) => void): void {
    void leader.then((pid) => !exited && pid !== undefined && send(pid));
  }

  function stop(cause: StopCause): void {
    if (stopped || exited) return;
    stopped = cause;
    signal((pid) => kill(-pid, 'SIGTERM'));
    timers.push(setTimeout(() => signal(killTree), KILL_AFTER_MS));
  }

  /** A command that is over a limit gets no time to clean up, since it could go on growing. */
  function stopAtLimit(cause: StopCause, why: string): void {
    if (!stopped) [stopped, note] = [cause, why];
    signal(killTree);
  }

  /** A sandbox starts its command only once it is in its group. */
  async function enter(pid: number | undefined): Promise<Membership | undefined> {
    const membership = pid === undefined ? undefined : admit({ pid, confined, stop: stopAtLimit });
    await membership?.ready;
    if (!stopped) gate?.open();
    return membership;
  }

  async function finish(): Promise<Ending> {
    const entered = leader.then(enter);
    try {
      await once(child, 'exit');
      exited = true;
      const { exitCode: code, signalCode } = child;
      const exitCode = code ?? 128 + (signalCode ? constants.signals[signalCode] : 0);
      // Nothing in a sandbox can signal bwrap itself.
      const isBwrapKilled = confined && signalCode !== null;
      if (isBwrapKilled) void leader.then((pid) => pid !== undefined && killTree(pid));
      if (!confined && child.pid !== undefined) kill(-child.pid, 'SIGKILL');
      await Promise.race([drained, after(DRAIN_MS)]);
      // A bwrap that was killed as it started may never name its sandbox.
      child.stdio[INFO_FD]?.destroy();
      (await entered)?.leave();
      if (!stopped && (isBwrapKilled || (await endedByShutdown(exitCode, startedAt)))) {
        stopped = 'lost';
      }
      return { exitCode, stopped, note };
    } finally {
      void entered.then(() => gate?.dispose(child.exitCode !== null && !stopped));
      for (const timer of timers) clearTimeout(timer);
      for (const stream of outputs) stream.destroy();
    }
  }

  function after(ms: number): Promise<void> {
    return new Promise((resolve) => timers.push(setTimeout(resolve, ms)));
  }

  return { child, outputs, ended: finish(), stop };
}

function spawnWired(
  launch: Launch,
  wiring: Wiring,
  gate: Gate | undefined,
): Pick<Supervised, 'child' | 'outputs'> {
  const count = wiring.outputs === 'merged' ? 1 : 2;
  const length = process.platform === 'linux' ? count : 0;
  const pipes = Array.from({ length }, () => openPipe(launch.owner));
  const [out = 'pipe', errors = out] = pipes.map(({ writeFd }): number | 'pipe' => writeFd);
  const extra = gate
    ? (['pipe', gate.fd, ...launch.inputs.map(() => 'pipe' as const)] as const)
    : [];
  try {
    const child = spawn(launch.program, launch.args, {
      cwd: launch.cwd,
      env: launch.env,
      ...(launch.startsAsRoot ? {} : launch.owner),
      stdio: [wiring.stdin, out, errors, ...extra],
      // bwrap stays in the spawner's process group, so that a sandbox that is still being built
      // can be killed along with the spawner. The command gets a session of its own from bwrap.
      // On Windows, each program that a detached one starts would open a window.
      detached: !launch.confined && !IS_WINDOWS,
      windowsHide: true,
      windowsVerbatimArguments: launch.isVerbatim,
    });
    for (const [index, input] of launch.inputs.entries()) {
      const stream = child.stdio.at(FIRST_INPUT_FD + index);
      // A bwrap that fails early reads none of these, and says why on its own.
      if (stream instanceof Writable) stream.on('error', () => undefined).end(input);
    }
    const own = [child.stdout, child.stderr].filter((stream) => stream !== null);
    return { child, outputs: [...pipes.map(({ reader }) => reader), ...own] };
  } catch (error) {
    gate?.dispose(false);
    for (const { reader } of pipes) reader.destroy();
    throw error;
  } finally {
    for (const { writeFd } of pipes) closeSync(writeFd);
  }
}

/** Finds the sandbox's first process, since killing bwrap itself can leave orphans. */
async function sandboxLeader(child: ChildProcess): Promise<number | undefined> {
  const info = child.stdio[INFO_FD];
  const report = info instanceof Readable ? await text(info).catch(() => '') : '';
  const pid = /"child-pid":\s*(\d+)/.exec(report)?.[1];
  return pid === undefined ? undefined : Number(pid);
}
