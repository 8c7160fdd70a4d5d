import { Readable, Writable } from 'node:stream';
import { type Connection, type Departure, startSpawner } from './connection.js';
import type {
  CommandResult,
  Exit,
  KeptOutput,
  Launch,
  Report,
  SpawnerSettings,
  ToSpawner,
} from './messages.js';

const LOST: Report = { type: 'ended', result: { exitCode: 1, output: '', stopped: 'lost' } };
const NO_OUTPUT: KeptOutput = { head: '', dropped: 0, tail: '' };

/** What the operator should hear of. */
export type Incident =
  | ({ type: 'spawner_lost' } & Departure)
  | ({ type: 'limit_met'; limit: 'memory' | 'descriptors' } & Launch['group']);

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

export interface Collection {
  output: Promise<KeptOutput>;
  /** Gives up on the marker, so that `output` has what came until now. */
  cancel: () => void;
}

export interface RemoteProcess extends SandboxProcess {
  /** Keeps standard output up to a marker. From the first call on, `stdout` gets nothing. */
  collect: (marker: string, onOutput?: (text: string) => void) => Collection;
}

/**
 * Runs commands through a small process of their own. Forking does not block this process then,
 * and something is left to kill the commands when this process freezes or dies. A spawner that
 * itself freezes or dies is replaced at the next command.
 */
export class Spawner {
  private readonly listeners = new Map<number, (report: Report) => void>();
  private connection: Connection | undefined;
  private lastId = 0;
  private isClosed = false;

  constructor(
    private readonly prefix: string[],
    private readonly settings: SpawnerSettings,
    private readonly onIncident: (incident: Incident) => void,
  ) {}

  async run(launch: Launch, control: CommandControl): Promise<CommandResult> {
    const { seconds, input, signal, onOutput } = control;
    signal?.throwIfAborted();
    const id = this.nextId();
    const stop = (): void => this.send({ type: 'stop', id });
    signal?.addEventListener('abort', stop);
    try {
      return await new Promise((resolve, reject) => {
        this.listen(id, launch, (message) => {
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

  open(launch: Launch): RemoteProcess {
    const id = this.nextId();
    const remote = remoteProcess(id, (message) => this.send(message));
    this.listen(id, launch, remote.listener);
    void remote.process.exited.then(() => this.listeners.delete(id));
    this.send({ type: 'open', id, launch });
    return remote.process;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.connection?.disconnect();
    await this.connection?.gone;
  }

  /** Numbers a new command, and starts the spawner unless it is running. */
  private nextId(): number {
    if (this.isClosed) throw new Error('The sandbox is closed.');
    this.connection ??= this.start();
    return ++this.lastId;
  }

  private listen(id: number, { group }: Launch, listener: (report: Report) => void): void {
    this.listeners.set(id, (report) => {
      const limit = report.type === 'ended' && report.result.stopped;
      if (limit === 'memory' || limit === 'descriptors') {
        this.onIncident({ type: 'limit_met', limit, ...group });
      }
      listener(report);
    });
  }

  private send(message: ToSpawner): void {
    this.connection?.send(message);
  }

  private start(): Connection {
    const connection = startSpawner(this.prefix, this.settings, (report) =>
      this.listeners.get(report.id)?.(report),
    );
    void connection.gone.then(({ cause, stderr }) => {
      this.connection = undefined;
      if (!this.isClosed) this.onIncident({ type: 'spawner_lost', cause, stderr });
      const report: Report = cause === 'failed' ? { type: 'failed', message: stderr } : LOST;
      for (const listener of this.listeners.values()) listener(report);
    });
    return connection;
  }
}

/** Makes local streams for a process in the spawner, and the listener that feeds them. */
function remoteProcess(
  id: number,
  send: (message: ToSpawner) => void,
): { process: RemoteProcess; listener: (report: Report) => void } {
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

  let collecting:
    | { resolve: (output: KeptOutput) => void; onOutput?: (text: string) => void }
    | undefined;

  const collect: RemoteProcess['collect'] = (marker, onOutput) => {
    const collected = new Promise<KeptOutput>((resolve) => (collecting = { resolve, onOutput }));
    if (stdin.destroyed) endCollection(NO_OUTPUT);
    else send({ type: 'collect', id, marker });
    return { output: collected, cancel: () => collecting && send({ type: 'collect', id }) };
  };

  function endCollection(kept: KeptOutput): void {
    collecting?.resolve(kept);
    collecting = undefined;
  }

  function acknowledge(): void {
    const done = onWritten;
    onWritten = undefined;
    done?.();
  }

  function end({ exitCode, stopped }: Exit): void {
    for (const stream of outputs) stream.push(null);
    stdin.destroy();
    acknowledge();
    endCollection(NO_OUTPUT);
    onExit({ exitCode, stopped });
  }

  function listener(report: Report): void {
    if (report.type === 'data') outputs[report.stream]?.push(report.base64, 'base64');
    else if (report.type === 'output') collecting?.onOutput?.(report.text);
    else if (report.type === 'collected') endCollection(report.output);
    else if (report.type === 'written') acknowledge();
    else if (report.type === 'ended') end(report.result);
    else if (report.type === 'failed') {
      outputs[1].push(`${report.message}\n`);
      end({ exitCode: 1, stopped: 'lost' });
    }
  }

  const kill = (): void => send({ type: 'stop', id });
  const [stdout, stderr] = outputs;
  return { process: { stdin, stdout, stderr, exited, kill, collect }, listener };
}
