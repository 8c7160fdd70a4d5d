// errand's side of a warm sandbox. Every wait here has a deadline, after which the sandbox is killed.
import { EventEmitter, once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { randomId, withTimeout } from '#base';
import { quoteForShell } from '../invocation.js';
import { refusedHostNote } from '../prompts.js';
import { IS_WINDOWS } from '../platform.js';
import type { OpenProcess } from '../sandbox.js';
import type { Exit, KeptOutput, StopCause } from '../spawner/messages.js';
import { applyReport, noReports, type Reports } from './reports.js';

const BASH = '/bin/bash';

const START_MS = 30_000;
const ANSWER_MS = 5000;
const TICK_MS = 1000;
const KILL_AFTER_MS = 300;
/** Linux allows a process about 2 MB of variables. */
const MAX_REPORT_CHARS = 4 * 1024 * 1024;
const KEPT_ERROR_CHARS = 2000;

/** What a command inherits from those before it. */
export interface ShellState {
  /** Default: the workspace. */
  directory?: string;
  /** How they differ from the job's own. Null unsets one. */
  variables: Record<string, string | null>;
}

export interface ShellCommand {
  text: string;
  state: ShellState;
  seconds: number;
  signal?: AbortSignal;
  onOutput?: (text: string) => void;
  /** Its output goes to no log. */
  isUnlogged?: boolean;
}

export interface ShellResult extends Exit {
  output: KeptOutput;
  /** What the sandbox has to add, such as the limit that the command met. */
  note: string;
  /** The file that has all of the output, and gets that of the processes that were left running. */
  log: string;
  /** Undefined if the command did not get to report it. */
  state?: ShellState;
  hasOversizeState: boolean;
  hasLostDirectory?: boolean;
  /** bash ended before it reached the command, as it does with a wrong `LD_LIBRARY_PATH`. */
  hasFailedToStart: boolean;
  hasLeftProcesses?: boolean;
  /** The supervisor ended or hung while the command ran. */
  isBroken?: boolean;
}

let script: string | undefined;

function readScript(): string {
  const path = createRequire(import.meta.url).resolve('#sandbox/supervisor');
  // bash reads its input one byte at a time, so comments and indents would cost every job.
  return (script ??= readFileSync(path, 'utf8').replaceAll(/^ *(#.*\n|\n)?/gm, ''));
}

export function hasBash(): boolean {
  return !IS_WINDOWS && existsSync(BASH);
}

export async function openWarmShell(
  open: (command: string[]) => Promise<OpenProcess>,
  confined: boolean,
): Promise<WarmShell> {
  // With -p, bash takes no start-up file, option or function from the job's variables.
  return new WarmShell(await open([BASH, '-p', '-s']), confined);
}

/** Runs commands, one at a time, in a sandbox that outlasts them. */
export class WarmShell {
  /** How the paths of the shell's own files begin, as commands see them. */
  readonly prefix: string;
  readonly exited: Promise<Exit>;
  exit: Exit | undefined;
  /** Whether /tmp held a file of the job's after the last order. */
  hasScratch = false;
  private groups = new Set<number>();
  private readonly nonce = randomId(12);
  private readonly changes = new EventEmitter();
  private readonly started: Promise<boolean>;
  private reports: Reports = noReports();
  /** The directory and the variables that the supervisor began with. */
  private readonly own = this.reports;
  private reportedChars = 0;
  /** The start of a report, or else a message of bwrap's or the spawner's. */
  private unread = '';
  private lastId = 0;

  constructor(
    private readonly process: OpenProcess,
    private readonly confined: boolean,
  ) {
    this.prefix = confined ? '/tmp/.errand-' : join(tmpdir(), `errand-shell-${this.nonce}/`);
    process.stdin.on('error', () => undefined).write(readScript());
    process.stderr.setEncoding('utf8').on('data', (text: string) => this.read(text));
    this.exited = Promise.all([process.exited, once(process.stderr, 'end')]).then(([exit]) => {
      this.exit = exit;
      this.changes.emit('change');
      return exit;
    });
    this.send('begin', this.prefix, this.nonce, confined ? 'yes' : '');
    this.started = this.finish(START_MS);
  }

  /** Whether a process was running after the last order. */
  get hasProcesses(): boolean {
    return this.groups.size > 0;
  }

  /** What bwrap or the spawner said when the sandbox ended. */
  takeLastWords(): string {
    const words = this.unread.slice(-KEPT_ERROR_CHARS);
    this.unread = '';
    return words;
  }

  /** Runs a command to its end. A timeout or an abort ends its processes and no others. */
  async run(command: ShellCommand): Promise<ShellResult> {
    const { text, state, seconds, signal, onOutput } = command;
    const { id, reports, ...order } = await this.beginOrder();
    const log = command.isUnlogged ? '/dev/null' : order.log;
    const marker = `[end of command ${this.nonce}-${id}]\n`;
    const groupsBefore = this.groups;
    const collection = this.process.collect(marker, onOutput);
    let isCollected = false;
    void collection.output.then(() => {
      isCollected = true;
      this.changes.emit('change');
    });
    let stopped: StopCause | undefined = signal?.aborted ? 'aborted' : undefined;
    const hasEnded = (): boolean => reports.exitCode !== undefined;

    if (!stopped) {
      this.send('foreground', log, marker, id, text, ...toArguments(state));
      if (await this.awaitPid(signal)) await this.until(hasEnded, seconds * 1000, signal);
      if (!hasEnded() && !this.exit) {
        stopped = signal?.aborted ? 'aborted' : 'timeout';
        await this.stop(id, hasEnded);
      }
      if (hasEnded()) await this.expect(() => isCollected, ANSWER_MS);
    }
    collection.cancel();
    const output = await collection.output;
    const isBroken = !(await this.finish());
    // The processes of a command that was killed may still be dying.
    if (stopped) this.groups = new Set([...this.groups].filter((group) => groupsBefore.has(group)));
    const exitCode = reports.exitCode ?? this.exit?.exitCode ?? 1;
    const refusals = this.process.takeRefusals().map(refusedHostNote);
    return {
      exitCode,
      stopped: stopped ?? (isBroken ? this.findCause(signal) : undefined),
      output,
      note: (exitCode === 0 ? '' : refusals.join('')) + (isBroken ? this.takeLastWords() : ''),
      log,
      state: this.toState(reports),
      hasOversizeState: reports.isSaved === true && !reports.variables,
      hasFailedToStart: hasEnded() && reports.pid === undefined,
      hasLostDirectory: reports.hasLostDirectory,
      hasLeftProcesses: [...this.groups].some((group) => !groupsBefore.has(group)),
      isBroken,
    };
  }

  /** Starts a command and leaves it running. There is no `pid` if the supervisor did not answer. */
  async start(
    text: string,
    state: ShellState,
    signal: AbortSignal,
  ): Promise<{ id: string; pid?: number; log: string; hasLostDirectory?: boolean }> {
    const { id, log, reports } = await this.beginOrder();
    // The job may have been cancelled or taken over while its sandbox started.
    signal.throwIfAborted();
    this.send('background', log, id, text, ...toArguments(state));
    await this.awaitPid();
    const pid = (await this.finish()) ? reports.pid : undefined;
    return { id, pid, log, hasLostDirectory: reports.hasLostDirectory };
  }

  /** Kills a command that `start` started, with all of its processes. */
  async kill({ id, pid }: { id: string; pid: number }): Promise<void> {
    this.send('signal', 'KILL', id, String(pid));
    await this.refresh();
  }

  /** Looks again at which processes are running. */
  async refresh(): Promise<void> {
    await this.beginOrder();
    await this.finish();
  }

  /** Resolves once every process has gone. */
  async close(): Promise<void> {
    if (!this.confined) {
      // Without a sandbox, the commands do not end together with the supervisor.
      this.send('quit');
      await this.until(() => this.exit !== undefined, ANSWER_MS);
    }
    await this.destroy();
  }

  private async destroy(): Promise<void> {
    this.process.kill();
    await this.exited;
  }

  /** Why the sandbox was killed, unless that was the command's doing or an answer to its hanging. */
  private findCause(signal: AbortSignal | undefined): StopCause | undefined {
    const cause = this.exit?.stopped;
    return cause === 'aborted' && !signal?.aborted ? undefined : cause;
  }

  private async beginOrder(): Promise<{ id: string; log: string; reports: Reports }> {
    await this.started;
    const id = String(++this.lastId);
    this.reports = noReports();
    this.reportedChars = 0;
    return { id, log: `${this.prefix}${id}.log`, reports: this.reports };
  }

  private async awaitPid(signal?: AbortSignal): Promise<boolean> {
    const { reports } = this;
    const hasAnswered = (): boolean => (reports.pid ?? reports.exitCode) !== undefined;
    await this.until(hasAnswered, START_MS, signal);
    await this.expect(hasAnswered, ANSWER_MS);
    if (reports.pid === undefined) return false;
    if (!this.confined) this.send('track', String(reports.pid));
    return true;
  }

  private async stop(id: string, hasEnded: () => boolean): Promise<void> {
    const group = String(this.reports.pid);
    this.send('signal', 'TERM', id, group);
    await this.until(hasEnded, KILL_AFTER_MS);
    this.send('signal', 'KILL', id, group);
    await this.expect(hasEnded, ANSWER_MS);
  }

  private async finish(ms = ANSWER_MS): Promise<boolean> {
    const { reports } = this;
    this.send('finish');
    if (!(await this.expect(() => reports.isFinished === true, ms))) return false;
    this.groups = reports.groups;
    this.hasScratch = reports.hasScratch === true;
    return true;
  }

  /** As `until`, but the sandbox is killed if the time runs out. */
  private async expect(holds: () => boolean, ms: number): Promise<boolean> {
    await this.until(holds, ms);
    if (holds()) return true;
    await this.destroy();
    return false;
  }

  /** Waits until a condition holds, the sandbox ends, the time runs out or the signal aborts. */
  private async until(holds: () => boolean, ms: number, signal?: AbortSignal): Promise<void> {
    const isOver = (): boolean => holds() || this.exit !== undefined || signal?.aborted === true;
    // Counting ticks, not time, keeps a freeze of this process from being blamed on the command.
    for (let left = ms; left > 0 && !isOver(); left -= TICK_MS) {
      await withTimeout(signal, Math.min(left, TICK_MS), async (tick) => {
        while (!isOver() && !tick.aborted) {
          await once(this.changes, 'change', { signal: tick }).catch(() => undefined);
        }
      });
    }
  }

  private send(...words: string[]): void {
    if (!this.exit) this.process.stdin.write(`${words.map(quoteForShell).join(' ')}\n`);
  }

  private read(text: string): void {
    this.reportedChars += text.length;
    if (this.reportedChars > MAX_REPORT_CHARS) return this.process.kill();
    const [first = '', ...rest] = text.split('\0');
    const fields = [this.unread + first, ...rest];
    this.unread = fields.pop() ?? '';
    for (const field of fields) applyReport(this.reports, field);
    this.changes.emit('change');
  }

  private toState({ directory, variables, isSaved }: Reports): ShellState | undefined {
    const own = this.own.variables;
    if (!own || !variables || !isSaved) return undefined;
    const names = new Set([...own.keys(), ...variables.keys()]);
    const changed = [...names].filter((name) => variables.get(name) !== own.get(name));
    return {
      directory: directory === this.own.directory ? undefined : directory,
      variables: Object.fromEntries(changed.map((name) => [name, variables.get(name) ?? null])),
    };
  }
}

function toArguments({ directory = '', variables }: ShellState): string[] {
  const changes = Object.entries(variables).map(([name, value]) =>
    value === null ? name : `${name}=${value}`,
  );
  return [directory, ...changes];
}
