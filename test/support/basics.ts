import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { createServer, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { removeTree } from '#base/disk';

export { sleep };

function projectAbove(folder: string): string {
  return existsSync(join(folder, 'package.json')) ? folder : projectAbove(dirname(folder));
}

export const PROJECT = projectAbove(dirname(fileURLToPath(import.meta.url)));

const cleanups: (() => unknown)[] = [];

export function onCleanup(step: () => unknown): void {
  cleanups.push(step);
}

/** Undoes all that the helpers have started, last first. */
export async function cleanUp(): Promise<void> {
  for (let step = cleanups.pop(); step; step = cleanups.pop()) await step();
}

export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'errand-test-'));
  onCleanup(() => removeTree(folder));
  return folder;
}

/** Waits for a condition and gives its value. The limit only keeps a failing test from hanging. */
export async function until<T>(look: () => T | Promise<T>, seconds = 40): Promise<NonNullable<T>> {
  const start = performance.now();
  const waited = (): number => performance.now() - start;
  while (waited() < seconds * 1000) {
    const value = await look();
    if (value) return value;
    // A look is often a request, so a long wait looks less often.
    await sleep(Math.min(25 + waited() / 10, 100));
  }
  throw new Error(`Not true after ${seconds} s: ${String(look)}`);
}

export interface Gate {
  opened: Promise<void>;
  open: () => void;
}

export function gate(): Gate {
  let open = (): void => undefined;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { opened, open };
}

export async function listenOnLoopback(server: Server, port = 0): Promise<number> {
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const address = server.address();
  if (typeof address !== 'object' || !address) throw new Error('The server has no port.');
  return address.port;
}

export async function freePort(): Promise<number> {
  const server = createServer();
  const port = await listenOnLoopback(server);
  await once(server.close(), 'close');
  return port;
}

/** The ids of the processes whose command line holds a text. */
export function processesWith(text: string): number[] {
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .filter((pid) => {
      try {
        return readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ').includes(text);
      } catch {
        return false;
      }
    })
    .map(Number);
}

/** A long sleep that `processesWith` can tell from every other. */
export function uniqueSleep(): string {
  return `sleep 600.${process.pid}${Math.floor(Math.random() * 1e9)}`;
}
