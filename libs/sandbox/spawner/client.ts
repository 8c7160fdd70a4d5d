import { type ChildProcess, spawn } from 'node:child_process';
import { createRequire } from 'node:module';
import { Readable, Writable } from 'node:stream';
import { SPAWNER_DIED } from '../prompts.js';
import type { CommandResult, Exit, FromSpawner, Launch, Report, ToSpawner } from './messages.js';

const BEATS_PER_LAPSE = 8;
const KEPT_STDERR_CHARS = 2000;

export interface CommandControl {
  seconds: number;
  /** The command's standard input, which is empty by default. */
  input?: string;
  signal?: AbortSignal;
  onOutput?: (text: string) => void;
}

export interface SandboxProcess {
  stdin: Writable;
  /** Both must be read: a process whose output is not read stops, as on any pipe. */
  stdout: Readable;
  stderr: Readable;
  /** Never rejects. If the process could not be started, `stderr` says why. */
  exited: Promise<Exit>;
  /** Ends the whole tree: SIGTERM, and SIGKILL a moment later. */
  kill(): void;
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
  private isClosed = false;

  constructor(
    private readonly prefix: string[],
    private readonly lapseMs: number,
  ) {
    const beat = (): void => this.send({ type: 'beat' });
    this.heartbeat = setInterval(beat, lapseMs / BEATS_PER_LAPSE).unref();
  }

  async run(launch: Launch, control: CommandControl): Promise<CommandResult> {
    const { seconds, input, signal, onOutput } = control;
    signal?.throwIfAborted();
    const id = this.nextId();
    const stop = (): void => this.send({ type: 'stop', id });
    signal?.addEventListener('abort', stop);
    try {
      return await new Promise((resolve, reject) => {
        this.listeners.set(id, (message) => {
          if (message.type === 'output') onOutput?.(message.text);
          else if (message.type === 'ended') resolve(message.result);
          else if (message.type === 'failed') reject(new Error(message.message));
        });
        this.send({ type: 'start', id, launch, seconds, input });
      });
    } finally {
      signal?.removeEventListener('abort', stop);
      this.listeners.delete(id);
    }
  }

  open(launch: Launch): SandboxProcess {
    const id = this.nextId();
    const remote = remoteProcess(id, (message) => this.send(message));
    this.listeners.set(id, remote.listener);
    void remote.process.exited.then(() => this.listeners.delete(id));
    this.send({ type: 'open', id, launch });
    return remote.process;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    clearInterval(this.heartbeat);
    if (this.child?.connected) this.child.disconnect();
    await this.gone;
  }

  /** Numbers a new command, and starts the spawner unless it is running. */
  private nextId(): number {
    if (this.isClosed) throw new Error('The sandbox is closed.');
    this.child ??= this.start();
    return ++this.lastId;
  }

  private send(message: ToSpawner): void {
    // A failed send means that the spawner is gone, which its exit reports.
    if (this.child?.connected) this.child.send(message, () => undefined);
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
      const onGone = (): void => {
        this.child = undefined;
        const message = stderr.trim() || SPAWNER_DIED;
        for (const [id, listener] of this.listeners) listener({ type: 'failed', id, message });
        resolve();
      };
      // A child that could not start for want of file descriptors has no streams.
      if (child.stderr) child.stderr.once('close', onGone);
      else child.once('error', onGone);
    });
    return child;
  }
}

/** Makes local streams for a process in the spawner, and the listener that feeds them. */
function remoteProcess(
  id: number,
  send: (message: ToSpawner) => void,
): { process: SandboxProcess; listener: (report: Report) => void } {
  const output = (stream: number): Readable =>
    new Readable({ read: () => send({ type: 'more', id, stream }) });
  const outputs = [output(0), output(1)] as const;
  let onWritten: (() => void) | undefined;
  const stdin = new Writable({
    write(bytes: Buffer, _encoding, done) {
      onWritten = done;
      send({ type: 'write', id, base64: bytes.toString('base64') });
    },
    final(done) {
      send({ type: 'write', id });
      done();
    },
  });
  let onExit: (exit: Exit) => void;
  const exited = new Promise<Exit>((resolve) => (onExit = resolve));

  function acknowledge(): void {
    const done = onWritten;
    onWritten = undefined;
    done?.();
  }

  function end({ exitCode, stopped }: Exit): void {
    for (const stream of outputs) stream.push(null);
    stdin.destroy();
    acknowledge();
    onExit({ exitCode, stopped });
  }

  function listener(report: Report): void {
    if (report.type === 'data') outputs[report.stream]?.push(report.base64, 'base64');
    else if (report.type === 'written') acknowledge();
    else if (report.type === 'ended') end(report.result);
    else if (report.type === 'failed') {
      outputs[1].push(`${report.message}\n`);
      end({ exitCode: 1, stopped: 'lost' });
    }
  }

  const kill = (): void => send({ type: 'stop', id });
  return { process: { stdin, stdout: outputs[0], stderr: outputs[1], exited, kill }, listener };
}
