import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { isatty } from 'node:tty';
import open from 'open';
import { errorMessage } from '#base';
import { closeOnCleanup, onCleanup } from '../../lifecycle.js';
import { print, warn } from '../../terminal/output.js';

/**
 * A background job that reads its terminal is stopped, unless it ignores SIGTTIN, which Node cannot.
 * So a shell reads for errand. In the background its reads fail, and after `fg` they work again.
 */
const READ_IN_FOREGROUND = `trap '' TTIN
while kill -0 $PPID; do if read -r line; then echo; else sleep 1; fi; done`;

/** Opens the browser, and prints a link that signs in: one now, and one more at each Enter. */
export async function offerLinks(issueLink: () => Promise<string>): Promise<void> {
  async function printLink(): Promise<void> {
    print(`This link signs in once, and Enter gives another: ${await issueLink()}`);
  }
  await printLink();
  // The browser gets a link of its own, so that the printed one stays good. Where no browser opens,
  // as over SSH, that one is enough.
  await open(await issueLink()).catch(() => undefined);
  const lines = closeOnCleanup(createInterface({ input: openInput(), terminal: false }));
  lines.on('line', () => void printLink().catch((error: unknown) => warn(errorMessage(error))));
}

function openInput(): Readable {
  if (!isatty(0) || process.platform === 'win32') return process.stdin;
  const reader = spawn('/bin/sh', ['-c', READ_IN_FOREGROUND], {
    stdio: ['inherit', 'pipe', 'ignore'],
    env: { PATH: process.env.PATH },
  });
  onCleanup(() => reader.kill());
  return reader.stdout;
}
