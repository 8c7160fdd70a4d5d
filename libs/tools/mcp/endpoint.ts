import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { homedir } from 'node:os';
import type { Readable, Writable } from 'node:stream';
import { messageOf } from '#base';
import type { Sandbox } from '#sandbox';
import type { McpOptions, McpServer, SandboxAccess, StdioServer } from './types.js';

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

export interface ServerProcess {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** Gives the exit code, or null after a signal. */
  exited: Promise<number | null>;
  /** Stops it and all that it started. */
  kill(): void;
}

/** How to reach one server, and where its messages are logged. */
export interface Endpoint {
  server: McpServer;
  start: (server: StdioServer) => ServerProcess | Promise<ServerProcess>;
  log: (level: 'debug' | 'warn', message: string) => void;
}

export function createEndpoint(
  name: string,
  server: McpServer,
  { sandbox, folder, onLog }: McpOptions,
  access: SandboxAccess,
): Endpoint {
  return {
    server,
    log: (level, message) => onLog?.(level, name, message),
    start: (program) =>
      program.sandbox ? startInSandbox(program, sandbox, access) : startOnHost(program, folder),
  };
}

async function startInSandbox(
  { command, args, env }: StdioServer,
  sandbox: Sandbox,
  { workspace, network }: SandboxAccess,
): Promise<ServerProcess> {
  const opened = await sandbox.open({
    command: [command, ...args],
    workspace: workspace.root,
    env,
    network,
  });
  const exited = opened.exited.then(({ exitCode, stopped }) => (stopped ? null : exitCode));
  return { ...opened, exited };
}

/** Starts a server outside the sandbox, with none of errand's variables. */
function startOnHost({ command, args, env }: StdioServer, folder: string): ServerProcess {
  const child = spawn('/bin/sh', ['-c', TETHER, 'sh', randomUUID(), command, ...args], {
    cwd: folder,
    env: { PATH: process.env.PATH, HOME: homedir(), LANG: 'C.UTF-8', ...env },
    stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
    // A group of its own, which the watcher can signal and Ctrl-C does not reach.
    detached: true,
  });
  const { stdin, stdout, stderr } = child;
  const kill = (): void => void child.stdio[3]?.destroy();
  const exited = new Promise<number | null>((resolve, reject) => {
    child.once('exit', resolve);
    child.once('error', (error) => reject(new Error(`${messageOf(error)} in ${folder}`)));
  });
  return { stdin, stdout, stderr, exited, kill };
}
