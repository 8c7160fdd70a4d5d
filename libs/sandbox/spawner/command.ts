import { chownSync, closeSync, mkdtempSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Owner } from '../owner.js';
import type { CommandResult, Report, StopCause, ToSpawner } from './messages.js';
import { OutputKeeper } from './output.js';
import { startProcess } from './process.js';

export interface Running {
  result: Promise<CommandResult>;
  stop(cause: StopCause): void;
  receive?(message: Extract<ToSpawner, { type: 'write' | 'more' }>): void;
}

export function startCommand(
  { launch, seconds, input }: Extract<ToSpawner, { type: 'start' }>,
  report: (report: Report) => void,
): Running {
  const stdin = input === undefined ? 'ignore' : openInput(input, launch.owner);
  try {
    const { outputs, ended, stop } = startProcess(launch, { stdin, outputs: 'merged' });
    const output = new OutputKeeper((text) => report({ type: 'output', text }));
    for (const stream of outputs) stream.on('data', (bytes: Buffer) => output.add(bytes));
    const deadline = setTimeout(() => stop('timeout'), seconds * 1000);
    const result = ended
      .then((exit) => ({ ...exit, output: output.finish() }))
      .finally(() => clearTimeout(deadline));
    return { result, stop };
  } finally {
    if (stdin !== 'ignore') closeSync(stdin);
  }
}

/** A nameless file. Programs open `/dev/stdin`, which fails on a socket and can block on a FIFO. */
function openInput(input: string, owner: Owner | undefined): number {
  const folder = mkdtempSync(join(tmpdir(), 'errand-input-'));
  try {
    const path = join(folder, 'input');
    writeFileSync(path, input, { mode: 0o400 });
    if (owner) chownSync(path, owner.uid, owner.gid);
    return openSync(path, 'r');
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
