// The one place where tests and benchmarks start a process.
import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { parseJson } from '#base';
import { JsonObject } from '#protocol';
import { onCleanup, PROJECT, until } from './basics.js';

/** A process gets these variables and PATH, so that the developer's own cannot change a test. */
export type Env = Record<string, string | undefined>;

/** Keeps the standard input open, for a test that writes to `stdin` as it goes. */
export const INTERACTIVE = Symbol('interactive');

/** What a process reads. With none, its standard input is /dev/null. */
export type Input = string | Uint8Array | typeof INTERACTIVE;

export interface Outcome {
  /** Null if a signal ended the process. */
  code: number | null;
  stdout: string;
  stderr: string;
}

export const ERRAND = join(PROJECT, 'bin/errand.js');

/**
 * A test's processes end before the optimising compilers of JavaScript and WebAssembly have paid for
 * themselves, and those take a third of their CPU time. Benchmarks and chaos runs keep them.
 */
const UNOPTIMISED = ['--no-opt', '--liftoff-only'];

/** Node with its flags. */
export const NODE = [process.execPath, ...(process.env.JEST_WORKER_ID ? UNOPTIMISED : [])];

const RUN_SYNC_MS = 60_000;

/** A process that a test started. It is killed at clean-up. */
export class Process {
  stdout = '';
  stderr = '';
  /** Gives the exit code once all output is read, and rejects if the program could not start. */
  readonly exited: Promise<number | null>;
  private readonly child: ChildProcess;

  constructor([program = '', ...args]: string[], cwd?: string, env: Env = {}, input?: Input) {
    this.child = spawn(program, args, {
      cwd,
      env: { PATH: process.env.PATH, ...env },
      stdio: [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'],
    });
    for (const name of ['stdout', 'stderr'] as const) {
      // The stream itself keeps its bytes, for a reader of `pipes`.
      const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
      this.child[name]?.on('data', (bytes: Buffer) => {
        this[name] += decoder.decode(bytes, { stream: true });
      });
    }
    // A program may exit without reading its input.
    this.child.stdin?.on('error', () => undefined);
    if (input !== INTERACTIVE) this.child.stdin?.end(input);
    this.exited = new Promise((resolve, reject) =>
      this.child.once('close', resolve).once('error', reject),
    );
    onCleanup(() => this.pid && this.kill());
  }

  /** The streams of an interactive process. A reader of `stdout` must start before any `await`. */
  get pipes(): { stdin: Writable; stdout: Readable } {
    const { stdin, stdout } = this.child;
    if (!stdin || !stdout) throw new Error('The process was not started with INTERACTIVE.');
    return { stdin, stdout };
  }

  get pid(): number {
    return this.child.pid ?? 0;
  }

  get alive(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  signal(name: NodeJS.Signals): void {
    this.child.kill(name);
  }

  kill(name: NodeJS.Signals = 'SIGKILL'): Promise<number | null> {
    this.signal(name);
    return this.exited;
  }

  async outcome(): Promise<Outcome> {
    return { code: await this.exited, stdout: this.stdout, stderr: this.stderr };
  }

  logs(): JsonObject[] {
    return this.stderr
      .split('\n')
      .map((line) => JsonObject.safeParse(parseJson(line)).data)
      .filter((entry) => entry !== undefined);
  }

  /** Waits for a pattern in the output, and gives its first group or else all of it. */
  async prints(pattern: RegExp, seconds = 80): Promise<string> {
    const match = await until(async () => {
      const found = pattern.exec(this.stdout + this.stderr);
      if (found || this.alive) return found;
      await this.exited;
      const output = this.stdout + this.stderr;
      if (!pattern.test(output))
        throw new Error(`The process ended without printing ${pattern}:\n${output}`);
      return pattern.exec(output);
    }, seconds);
    return match[1] ?? match[0];
  }
}

/** Runs a short program to its end, for set-up code that does not await. */
export function runSync(
  [program = '', ...args]: string[],
  cwd?: string,
  env: Env = {},
  input?: string | Uint8Array,
): Outcome {
  const { error, status, stdout, stderr } = spawnSync(program, args, {
    cwd,
    env: { PATH: process.env.PATH, ...env },
    input,
    encoding: 'utf8',
    timeout: RUN_SYNC_MS,
  });
  if (error) throw error;
  return { code: status, stdout, stderr };
}

/** Starts the errand of this checkout, or of the built checkout at `root`. */
export function errand(
  args: string[],
  cwd: string,
  env: Env = {},
  input?: Input,
  root = PROJECT,
): Process {
  const defaults = { HOME: cwd, ERRAND_MIN_FREE_MB: '1' };
  return new Process(
    [...NODE, join(root, 'bin/errand.js'), ...args],
    cwd,
    { ...defaults, ...env },
    input,
  );
}
