import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { homedir } from 'node:os';
import { resolve as resolvePath } from 'node:path';
import type { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { isSpecType, type JSONRPCMessage, type Transport } from '@modelcontextprotocol/client';
import crossSpawn from 'cross-spawn';
import { errorMessage, parseJson, stringifyJson } from '#base';
import { shareableProxyVariables } from '#base/proxy';
import {
  findProgram,
  IS_WINDOWS,
  killTree,
  type SandboxProcess,
  withSystemVariables,
} from '#sandbox';
import { ServerFailure } from './failure.js';
import { atMost, MAX_MESSAGE_BYTES, type Observer, oversized } from './transport.js';
import type { Endpoint, StdioServer } from './types.js';

const KEPT_STDERR_CHARS = 1500;
const GRACE_MS = 500;
const KILL_MS = 5000;
const NEWLINE = 0x0a;
const COMMAND_REMEDY =
  'Check that command names one program that errand may run, and put its arguments in args. With sandbox: true, list its folder in sandbox.read_only.';

/**
 * This script starts a watcher of the pipe on descriptor 3, then runs the server. That pipe closes
 * however errand dies, even by SIGKILL. The watcher then stops the process group, and all that
 * left the group (as a browser does) but still has the variable that marks this tree.
 */
const TETHER = `
mark=MCP_PROCESS_TREE=$1; shift
{
  trap '' TERM; PATH=$PATH:/usr/bin:/bin
  stop() { kill -$1 $(grep -lsF "$mark" /proc/[0-9]*/environ | cut -d/ -f3) 0; }
  read -r _ <&3; stop TERM; sleep 2; stop KILL
} >/dev/null 2>&1 &
export "$mark"; exec "$@" 3<&-`;

interface ServerProcess extends Omit<SandboxProcess, 'exited'> {
  /** Gives the exit code, or null after a signal. */
  exited: Promise<number | null>;
}

export async function startProcess(
  server: StdioServer,
  endpoint: Endpoint,
): Promise<ServerProcess> {
  const { sandbox, key, workspace, network, folder } = endpoint;
  const command = [server.command, ...server.args];
  if (!server.sandbox) {
    const start = IS_WINDOWS ? startOnWindows : startOnHost;
    return start(command, server.env, resolvePath(folder, server.cwd ?? ''));
  }
  const opened = await sandbox.open({
    key,
    command,
    workspace: workspace.root,
    env: server.env,
    network,
  });
  const exited = opened.exited.then(({ exitCode, stopped }) => (stopped ? null : exitCode));
  return { ...opened, exited };
}

/** Starts a server outside the sandbox, with none of errand's secrets. */
function startOnHost(command: string[], env: StdioServer['env'], folder: string): ServerProcess {
  const child = crossSpawn.spawn('/bin/sh', ['-c', TETHER, 'sh', randomUUID(), ...command], {
    cwd: folder,
    env: {
      PATH: process.env.PATH,
      HOME: homedir(),
      LANG: 'C.UTF-8',
      ...shareableProxyVariables(),
      ...env,
    },
    stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
    // A group of its own, which the watcher can signal and Ctrl-C does not reach.
    detached: true,
  });
  return toServerProcess(child, folder, () => void child.stdio[3]?.destroy());
}

/** Windows itself ends the server's first process when errand dies. */
function startOnWindows(
  [name = '', ...args]: string[],
  own: StdioServer['env'],
  folder: string,
): ServerProcess {
  const env = withSystemVariables({ ...shareableProxyVariables(), ...own });
  // Windows would look for a bare name in the folder first, which may be a stranger's.
  const program = /[\\/]/.test(name) ? name : findProgram(name, env.PATH);
  if (!program) throw new Error(`${name} is not on PATH`);
  const child = crossSpawn.spawn(program, args, { cwd: folder, env, windowsHide: true });
  return toServerProcess(child, folder, () => {
    // The id of a process that has ended may be another's by now.
    if (child.pid !== undefined && child.exitCode === null) killTree(child.pid);
  });
}

function toServerProcess(
  child: ChildProcessWithoutNullStreams,
  folder: string,
  kill: () => void,
): ServerProcess {
  const { stdin, stdout, stderr } = child;
  const exited = new Promise<number | null>((resolve, reject) => {
    child.once('exit', resolve);
    child.once('error', (error) => reject(new Error(`${errorMessage(error)} in ${folder}`)));
  });
  return { stdin, stdout, stderr, exited, kill };
}

export function notStarted(error: unknown): ServerFailure {
  return new ServerFailure('could not be started', { detail: errorMessage(error) });
}

/**
 * Unlike the SDK's transport, this takes any process, ends its whole tree and bounds a message. The
 * process outlives `close`, so that a second handshake can follow one that it refused.
 */
export class StdioTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  /** The end of what the server has written to its standard error. */
  stderrTail = '';

  constructor(
    private readonly child: ServerProcess,
    private readonly observer: Observer,
  ) {
    const { stdin, stdout, stderr, exited } = child;
    // A broken pipe means an exit, which is reported with its cause.
    for (const stream of [stdin, stdout, stderr]) stream.on('error', () => undefined);
    stderr.setEncoding('utf8').on('data', (text: string) => {
      this.stderrTail = (this.stderrTail + text).slice(-KEPT_STDERR_CHARS);
      this.observer.log(text);
    });
    this.readLines(stdout);
    void exited.then((code) => this.describeExit(code), notStarted).then(this.observer.lost);
  }

  async start(): Promise<void> {}

  async send(message: JSONRPCMessage): Promise<void> {
    this.child.stdin.write(`${stringifyJson(message)}\n`);
  }

  async close(): Promise<void> {
    const { onclose } = this;
    Object.assign(this, { onclose: undefined, onmessage: undefined });
    onclose?.();
  }

  async stop(): Promise<void> {
    const { stdin, stdout, stderr, exited } = this.child;
    stdin.end();
    await atMost(GRACE_MS, exited);
    this.child.kill();
    await atMost(KILL_MS, exited);
    for (const stream of [stdin, stdout, stderr]) stream.destroy();
  }

  private readLines(stream: Readable): void {
    let pieces: Buffer[] = [];
    let length = 0;
    stream.on('data', (chunk: Buffer) => {
      for (let start = 0; start < chunk.length && length <= MAX_MESSAGE_BYTES;) {
        const end = chunk.indexOf(NEWLINE, start) + 1 || chunk.length;
        pieces.push(chunk.subarray(start, end));
        length += end - start;
        start = end;
        if (length > MAX_MESSAGE_BYTES) this.observer.lost(oversized());
        else if (chunk[end - 1] === NEWLINE) {
          // Trimming also takes a BOM and a CR.
          this.receive(Buffer.concat(pieces).toString().trim());
          pieces = [];
          length = 0;
        }
      }
    });
  }

  private receive(line: string): void {
    const message = parseJson(line);
    if (isSpecType.JSONRPCMessage(message)) this.onmessage?.(message);
    else if (line) this.observer.log(line);
  }

  private async describeExit(code: number | null): Promise<ServerFailure> {
    const { stdout, stderr } = this.child;
    // The server's last output may still be unread, but a child of it can keep the pipes open.
    await atMost(GRACE_MS, Promise.all([finished(stdout), finished(stderr)]));
    const what = code === null ? 'was killed' : `exited with code ${code}`;
    const remedy = code === 126 || code === 127 ? COMMAND_REMEDY : undefined;
    return new ServerFailure(what, { detail: this.stderrTail, remedy });
  }
}
