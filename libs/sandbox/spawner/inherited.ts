import { closeSync, existsSync, readdirSync, readFileSync } from 'node:fs';

const O_CLOEXEC = 0o2_000_000;
const LAST_STANDARD_FD = 2;

/**
 * Closes the file descriptors that errand's own parent left open, such as a shell's lock file. Node
 * seals only the low numbers, and the others would pass into every sandbox.
 */
export function closeInherited(): void {
  if (process.platform !== 'linux') return;
  for (const name of readdirSync('/proc/self/fdinfo')) {
    const info = `/proc/self/fdinfo/${name}`;
    // The listing includes its own descriptor, which is gone by now.
    if (Number(name) <= LAST_STANDARD_FD || !existsSync(info)) continue;
    const flags = /^flags:\s*(\d+)/m.exec(readFileSync(info, 'utf8'))?.[1];
    if (flags && (Number.parseInt(flags, 8) & O_CLOEXEC) === 0) closeSync(Number(name));
  }
}
