import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { createInterface } from 'node:readline';
import crossSpawn from 'cross-spawn';
import { oneLine } from '#base';
import { ErrandError } from '#protocol';
import { within } from '../signals.js';
import type { StartOptions } from './turn.js';

const EXIT_SECONDS = 5;
/** What the process started may hold its pipes open after it has gone. */
const DRAIN_SECONDS = 1;
const SHOWN_CHARS = 500;

export class AgentProcess {
  readonly process: ChildProcessWithoutNullStreams;
  /** Says how it ended, once all that it wrote has been read. */
  private readonly ended: Promise<string>;
  private lastLine = '';

  constructor(command: string, args: string[], { cwd, env, onStderr }: StartOptions) {
    // On Windows, npm installs errand as a batch file, which Node's own spawn refuses.
    const child = crossSpawn.spawn(command, args, { cwd, env, windowsHide: true });
    this.process = child;
    child.stdin.on('error', () => undefined);
    createInterface({ input: child.stderr, crlfDelay: Infinity }).on('line', (line) => {
      if (line.trim()) this.lastLine = line;
      onStderr?.(line);
    });
    const closed = new Promise((resolve) => child.once('close', resolve));
    this.ended = new Promise<string>((resolve) => {
      child.once('exit', (status, signal) =>
        resolve(signal ? `was ended by ${signal}` : `exited with status ${status}`),
      );
      child.on('error', (error) => resolve(`could not be started in ${cwd} (${error.message})`));
    }).then(async (how) => {
      await within(DRAIN_SECONDS, closed, () => {
        child.stdout.destroy();
        child.stderr.destroy();
      });
      return how;
    });
  }

  /** Closes its input, and kills it if that is not enough. Says how it ended. */
  stop(): Promise<string> {
    this.process.stdin.end();
    return within(EXIT_SECONDS, this.ended, () => this.process.kill('SIGKILL'));
  }

  /** Makes an error with the process's last line on stderr, which usually names the cause. */
  failure(code: string, message: string, cause?: unknown): ErrandError {
    const said =
      this.lastLine && ` Its last line on stderr: ${oneLine(this.lastLine, SHOWN_CHARS)}`;
    return new ErrandError(code, message + said, { cause });
  }
}
