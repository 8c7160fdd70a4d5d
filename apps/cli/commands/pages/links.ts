import { createInterface } from 'node:readline';
import open from 'open';
import { errorMessage } from '#base';
import { closeOnCleanup } from '../../lifecycle.js';
import { print, warn } from '../../terminal/output.js';

/** Opens the browser, and prints a link that signs in: one now, and one more at each Enter. */
export async function offerLinks(issueLink: () => Promise<string>): Promise<void> {
  async function printLink(): Promise<void> {
    print(`This link signs in once, and Enter gives another: ${await issueLink()}`);
  }
  await printLink();
  // The browser gets a link of its own, so that the printed one stays good. Where no browser opens,
  // as over SSH, that one is enough.
  await open(await issueLink()).catch(() => undefined);
  const lines = closeOnCleanup(createInterface({ input: process.stdin, terminal: false }));
  lines.on('line', () => void printLink().catch((error: unknown) => warn(errorMessage(error))));
}
