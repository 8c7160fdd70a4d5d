import { execFile } from 'node:child_process';
import { rm } from 'node:fs/promises';
import { promisify } from 'node:util';

const run = promisify(execFile);
const TIMEOUT_MS = 600_000;

/** Removes an absolute path, even if a command left folders in it closed, or too deep to name. */
export async function removeTree(path: string): Promise<void> {
  try {
    await rm(path, { recursive: true, force: true, maxRetries: 2 });
  } catch {
    // chmod may complain about one entry and still have opened the rest; rm has the last word.
    await run('chmod', ['-R', 'u+rwx', path], { timeout: TIMEOUT_MS }).catch(() => undefined);
    await run('rm', ['-rf', path], { timeout: TIMEOUT_MS });
  }
}
