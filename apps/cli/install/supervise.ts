import { type ChildProcess, spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from '#base/telemetry';
import { IS_WINDOWS } from '#sandbox';
import { onCleanup } from '../lifecycle.js';

/**
 * This script starts a watcher on a pipe from errand, and then becomes the program. The pipe closes
 * however errand dies, even by SIGKILL, and the watcher then stops the program's process group.
 */
const TETHER = 'exec 3<&0; { read -r _ <&3; kill 0; } >/dev/null 2>&1 & exec "$@" </dev/null 3<&-';

const KEPT_OUTPUT_CHARS = 1500;
const READY_POLL_MS = 20;
/** A server that keeps dying is started at most this often. */
const RESTART_MS = 1000;
const KILL_AFTER_MS = 10_000;

interface Program {
  name: string;
  command: string[];
  env?: NodeJS.ProcessEnv;
  isReady: () => Promise<boolean>;
  readyMs: number;
}

/** Starts a server that never outlives this process, and starts it again if it dies. */
export async function supervise(program: Program, logger: Logger): Promise<void> {
  let output = '';
  let state: 'starting' | 'failed' | 'running' | 'stopped' = 'starting';
  let child: ChildProcess;
  let closed: Promise<void>;

  function start(): void {
    const startedAt = performance.now();
    output = '';
    // Windows itself ends a child when its parent dies.
    const [file = '', ...args] = IS_WINDOWS
      ? program.command
      : ['/bin/sh', '-c', TETHER, 'sh', ...program.command];
    child = spawn(file, args, {
      // llama.cpp loads libraries from its directory, and errand's may be a stranger's.
      cwd: '/',
      env: program.env,
      // Either way Ctrl-C reaches errand alone, so that errand can stop the server last.
      detached: !IS_WINDOWS,
      windowsHide: true,
    });
    const keep = (text: unknown): void => {
      output = (output + String(text)).slice(-KEPT_OUTPUT_CHARS);
    };
    for (const stream of [child.stdout, child.stderr]) stream?.on('data', keep);
    child.on('error', keep);
    closed = new Promise((resolve) => child.once('close', () => resolve()));
    child.once('close', (code, signal) => {
      if (state === 'starting') state = 'failed';
      if (state !== 'running') return;
      logger.error({ code, signal, output }, `${program.name} has died; starting it again`);
      const pauseMs = Math.max(0, startedAt + RESTART_MS - performance.now());
      setTimeout(() => state === 'running' && start(), pauseMs).unref();
    });
  }

  async function stop(): Promise<void> {
    state = 'stopped';
    child.kill('SIGTERM');
    const timer = setTimeout(() => child.kill('SIGKILL'), KILL_AFTER_MS);
    await closed;
    clearTimeout(timer);
  }

  start();
  const deadline = performance.now() + program.readyMs;
  const hasFailed = (): boolean => state === 'failed' || performance.now() > deadline;
  while (!(await program.isReady())) {
    if (hasFailed()) {
      await stop();
      throw new Error(`${program.name} did not start:\n${output.trim()}`);
    }
    await sleep(READY_POLL_MS);
  }
  state = 'running';
  onCleanup(stop);
}
