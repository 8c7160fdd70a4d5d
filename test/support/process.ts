import { type ChildProcess, spawn } from 'node:child_process';
import { join } from 'node:path';
import { parseJson } from '#base';
import { JsonObject } from '#protocol';
import { onCleanup, PROJECT, until } from './basics.js';

export type Env = Record<string, string | undefined>;

export const ERRAND = join(PROJECT, 'bin/errand.js');

/** A process that a test started. It is killed at clean-up. */
export class Process {
  stdout = '';
  stderr = '';
  readonly exited: Promise<number | null>;
  private readonly child: ChildProcess;

  constructor([program = '', ...args]: string[], cwd?: string, env: Env = {}) {
    this.child = spawn(program, args, {
      cwd,
      env: { PATH: process.env.PATH, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    this.child.stdout?.setEncoding('utf8').on('data', (text: string) => (this.stdout += text));
    this.child.stderr?.setEncoding('utf8').on('data', (text: string) => (this.stderr += text));
    this.exited = new Promise((resolve, reject) =>
      this.child.once('close', resolve).once('error', reject),
    );
    onCleanup(() => this.kill());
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

export function errand(args: string[], cwd: string, env: Env = {}): Process {
  return new Process([process.execPath, ERRAND, ...args], cwd, {
    HOME: cwd,
    ERRAND_MIN_FREE_MB: '1',
    ...env,
  });
}
