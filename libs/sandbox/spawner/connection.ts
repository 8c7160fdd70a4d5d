// One spawner process, from its start until it is gone and has left nothing running.
import { type ChildProcess, spawn } from 'node:child_process';
import { createRequire } from 'node:module';
import { IS_WINDOWS } from '../platform.js';
import type { FromSpawner, SpawnerSettings, ToSpawner } from './messages.js';
import { kill, killTree } from './signals.js';

const BEATS_PER_LAPSE = 8;
const MAX_BEAT_MS = 1000;
const FROZEN_MS = 5000;
const KEPT_STDERR_CHARS = 2000;

export interface Departure {
  /** `failed` means that it never came up, and so ran nothing. */
  cause: 'failed' | 'died' | 'frozen';
  stderr: string;
}

export interface Connection {
  send: (message: ToSpawner) => void;
  /** Makes the spawner stop its commands and exit. */
  disconnect: () => void;
  gone: Promise<Departure>;
}

export function startSpawner(
  prefix: string[],
  settings: SpawnerSettings,
  onReport: (report: Extract<FromSpawner, { id: number }>) => void,
): Connection {
  const child = spawnDetached(prefix, settings);
  /** The first process of each command that is running. */
  const pids = new Map<number, number>();
  const beatMs = Math.min(MAX_BEAT_MS, settings.lapseMs / BEATS_PER_LAPSE);
  let unansweredBeats = 0;
  let cause: Departure['cause'] = 'failed';
  let stderr = '';

  function send(message: ToSpawner): void {
    // A failed send means that the spawner is gone, which its exit reports.
    if (child.connected) child.send(message, () => undefined);
  }

  /** The commands go first, so that none runs on once it has been reported lost. */
  function killAll(): void {
    for (const pid of pids.values()) killTree(pid);
    if (child.pid !== undefined) kill(-child.pid, 'SIGKILL');
    if (IS_WINDOWS) child.kill();
  }

  // Counting beats, not time, keeps a freeze of this process from being blamed on the spawner.
  const heartbeat = setInterval(() => {
    if (unansweredBeats++ * beatMs < FROZEN_MS) return send({ type: 'beat' });
    cause = 'frozen';
    killAll();
  }, beatMs).unref();

  child.on('message', (message: FromSpawner) => {
    unansweredBeats = 0;
    if (cause === 'failed') cause = 'died';
    if (message.type === 'beat') return;
    if (message.type === 'started') pids.set(message.id, message.pid);
    if (message.type === 'ended' || message.type === 'failed') pids.delete(message.id);
    onReport(message);
  });
  child.stderr?.on('data', (bytes: Buffer) => {
    stderr = (stderr + bytes.toString()).slice(-KEPT_STDERR_CHARS);
  });
  child.on('error', (error) => (stderr = error.message));

  const gone = new Promise<Departure>((resolve) => {
    function onGone(): void {
      clearInterval(heartbeat);
      killAll();
      // A spawner that cannot start says why. One that is silent was killed while it started.
      resolve({ cause: cause === 'failed' && !stderr ? 'died' : cause, stderr: stderr.trim() });
    }
    // Its last reports are read first. A child that could not start may have no streams.
    if (child.stderr) child.stderr.once('close', () => setImmediate(onGone));
    else child.once('error', onGone);
  });

  function disconnect(): void {
    if (child.connected) child.disconnect();
  }
  return { send, disconnect, gone };
}

/** Detached, so that Ctrl-C reaches errand alone and commands get their time to finish. */
function spawnDetached(prefix: string[], settings: SpawnerSettings): ChildProcess {
  const script = createRequire(import.meta.url).resolve('#sandbox/spawner');
  const [program, ...args] = [...prefix, process.execPath, script, JSON.stringify(settings)];
  return spawn(program, args, {
    env: { PATH: '/usr/bin:/bin' },
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    detached: true,
  });
}
