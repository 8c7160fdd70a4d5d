// Copies a session's folder. `cp` keeps owners, modes, times, links and names that are not UTF-8,
// and shares the blocks where the file system can.
import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { errorMessage } from '#base';
import { MB } from '#base/disk';
import { CLEAN_COPIES, COMMAND_FOLDERS, HOME_FOLDERS } from '../disk/folders.js';
import { measureFolder } from '../disk/measure.js';
import { readNames, scan } from '../disk/scan.js';

const CLONE_FLAG = process.platform === 'darwin' ? '-c' : '--reflink=auto';
/** These belong to the source's jobs, uploads and clearings, and not to what they have left. */
const LEFT_OUT = ['staging', 'cleared', HOME_FOLDERS.checks, CLEAN_COPIES, 'repo/patches'];
/** A file that names its own folder is a script or a list of settings, and so is small. */
const MAX_RELOCATED_BYTES = MB;

const run = promisify(execFile);

/** The message is for the caller, and names the first file that could not be copied. */
export class CopyError extends Error {}

/** The bytes that a copy of a session's folder would count for. */
export async function measureCopy(source: string): Promise<number> {
  const weigh = async (path: string): Promise<number> =>
    (await measureFolder(join(source, path))).bytes;
  let bytes = await weigh('.');
  for (const path of LEFT_OUT) bytes -= await weigh(path);
  return Math.max(0, bytes);
}

export function copySessionFolder(
  source: string,
  target: string,
  signal: AbortSignal,
): Promise<void> {
  async function copyFolder(folder: string): Promise<void> {
    fs.mkdirSync(join(target, folder), { recursive: true });
    const paths = [...readNames(join(source, folder))].map((name) => join(folder, name));
    const split = paths.filter((path) => LEFT_OUT.some((other) => other.startsWith(`${path}/`)));
    const whole = paths.filter((path) => !LEFT_OUT.includes(path) && !split.includes(path));
    for (const path of split) await copyFolder(path);
    if (whole.length === 0) return;
    const args = ['-a', CLONE_FLAG, '--', ...whole, join(target, folder)];
    const env = { PATH: process.env.PATH, LC_ALL: 'C' };
    await run('cp', args, { cwd: source, env, signal }).catch((error: unknown) => {
      signal.throwIfAborted();
      const [, complaint] = /^cp: (.*)$/m.exec(errorMessage(error)) ?? [];
      throw complaint ? new CopyError(complaint.replaceAll(`${target}/`, '')) : error;
    });
  }
  return copyFolder('.');
}

/**
 * Without a sandbox, commands see a session at its real path, which a virtual environment writes into
 * its scripts. This points a copy's links and text files at the copy, so its pip installs there.
 */
export async function relocateCopy(source: string, target: string): Promise<void> {
  // The two folders lie side by side, and each has a unique id in its name.
  const [from, to] = [`/${basename(source)}`, `/${basename(target)}`];
  const move = (text: string): Buffer => Buffer.from(text.replaceAll(from, to), 'latin1');
  for (const folder of COMMAND_FOLDERS) {
    await scan(join(target, folder), 'change', ({ at, stats }) => {
      if (stats.isSymbolicLink()) {
        const link = fs.readlinkSync(at, 'latin1');
        if (!link.includes(from)) return;
        fs.unlinkSync(at);
        fs.symlinkSync(move(link), at);
      } else if (stats.isFile() && stats.size <= MAX_RELOCATED_BYTES) {
        const text = fs.readFileSync(at, 'latin1');
        if (!text.includes(from) || text.includes('\0')) return;
        fs.chmodSync(at, fs.constants.S_IWUSR);
        fs.writeFileSync(at, move(text));
        fs.chmodSync(at, stats.mode);
      }
    });
  }
}
