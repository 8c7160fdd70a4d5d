import { Readable, Writable } from 'node:stream';
import type { Exit, Report, ToSpawner } from './messages.js';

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

/** This side of a process that the spawner holds, and the listener that feeds it. */
export function remoteProcess(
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
