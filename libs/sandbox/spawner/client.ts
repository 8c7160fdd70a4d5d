import { type ChildProcess, spawn } from 'node:child_process';
import { createRequire } from 'node:module';
import type { CommandResult, FromSpawner, Launch, ToSpawner } from './messages.js';
import { remoteProcess, type SandboxProcess } from './remote.js';

const BEATS_PER_LAPSE = 8;
const KEPT_STDERR_CHARS = 2000;

export interface CommandControl {
  seconds: number;
  /** Standard input. Without it, there is none. */
  input?: string;
  signal?: AbortSignal;
  onOutput?: (text: string) => void;
}

/**
 * Runs commands through a small process of their own. Forking does not block this process then,
 * and something is left to kill the commands when this process freezes or dies.
 */
export class Spawner {
  private readonly listeners = new Map<number, (message: FromSpawner) => void>();
  private readonly heartbeat: NodeJS.Timeout;
  private child: ChildProcess | undefined;
  private gone: Promise<void> = Promise.resolve();
  private lastId = 0;

  constructor(
    private readonly prefix: string[],
    private readonly lapseMs: number,
  ) {
    this.heartbeat = setInterval(
      () => this.send({ type: 'beat' }),
      lapseMs / BEATS_PER_LAPSE,
    ).unref();
  }

  async run(launch: Launch, control: CommandControl): Promise<CommandResult> {
    const { seconds, input, signal, onOutput } = control;
    signal?.throwIfAborted();
    const id = ++this.lastId;
    const stop = (): void => this.send({ type: 'stop', id });
    signal?.addEventListener('abort', stop);
    try {
      return await new Promise((resolve, reject) => {
        this.listeners.set(id, (message) => {
          if (message.type === 'output') onOutput?.(message.text);
          else if (message.type === 'ended') resolve(message.result);
          else if (message.type === 'failed') reject(new Error(message.message));
        });
        this.child ??= this.start();
        this.send({ type: 'start', id, launch, seconds, input });
      });
    } finally {
      signal?.removeEventListener('abort', stop);
      this.listeners.delete(id);
    }
  }

  open(launch: Launch): SandboxProcess {
    const id = ++this.lastId;
    const remote = remoteProcess(id, (message) => this.send(message));
    this.listeners.set(id, remote.listener);
    void remote.process.exited.then(() => this.listeners.delete(id));
    this.child ??= this.start();
    this.send({ type: 'open', id, launch });
    return remote.process;
  }

  async close(): Promise<void> {
    clearInterval(this.heartbeat);
    if (this.child?.connected) this.child.disconnect();
    await this.gone;
  }

  private send(message: ToSpawner): void {
    // A failed send means that the spawner is gone, which its exit reports.
    this.child?.send(message, () => undefined);
  }

  private start(): ChildProcess {
    const script = createRequire(import.meta.url).resolve('#sandbox/spawner');
    const [program, ...args] = [...this.prefix, process.execPath, script, String(this.lapseMs)];
    // Detached, so that Ctrl-C reaches errand alone and commands get their time to finish.
    const child = spawn(program, args, {
      env: { PATH: '/usr/bin:/bin' },
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
      detached: true,
    });
    let stderr = '';
    child.stderr?.on('data', (bytes: Buffer) => {
      stderr = (stderr + bytes.toString()).slice(-KEPT_STDERR_CHARS);
    });
    child.on('error', (error) => (stderr = error.message));
    child.on('message', (message: FromSpawner) => this.listeners.get(message.id)?.(message));
    this.gone = new Promise((resolve) => {
      child.stderr?.once('close', () => {
        this.child = undefined;
        const message =
          stderr.trim() || 'the process that runs commands died; the outcome is unknown';
        for (const [id, listener] of this.listeners) listener({ type: 'failed', id, message });
        resolve();
      });
    });
    return child;
  }
}
