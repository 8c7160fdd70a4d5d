import { execFileSync } from 'node:child_process';
import { chmodSync, chownSync, closeSync, constants, mkdtempSync, openSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Owner } from '../owner.js';

/** Linux's flag for a handle that names a file without opening it. */
const O_PATH = 0o10_000_000;

export interface Pipe {
  reader: Socket;
  writeFd: number;
  closeWriteFd(): void;
}

const idle: number[] = [];

/**
 * A real pipe. Node's own are sockets, on which `> /dev/stderr` fails. Node cannot make one, so
 * nameless FIFOs are kept and used again once every writer has gone.
 */
export function openPipe(owner: Owner | undefined): Pipe {
  const handle = idle.pop() ?? makeFifo(owner);
  const path = `/proc/self/fd/${handle}`;
  // The last command owned the FIFO, and could have closed it to everyone.
  chmodSync(path, 0o600);
  const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  const writeFd = openSync(path, constants.O_WRONLY);
  const reader = new Socket({ fd, readable: true, writable: false });
  reader.once('close', () => {
    if (reader.readableEnded) idle.push(handle);
    else closeSync(handle);
  });
  return { reader, writeFd, closeWriteFd: () => closeSync(writeFd) };
}

function makeFifo(owner: Owner | undefined): number {
  const folder = mkdtempSync(join(tmpdir(), 'errand-pipe-'));
  try {
    const path = join(folder, 'output');
    execFileSync('mkfifo', [path]);
    if (owner) chownSync(path, owner.uid, owner.gid);
    return openSync(path, O_PATH);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
