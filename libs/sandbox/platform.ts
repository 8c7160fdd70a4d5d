import { win32 } from 'node:path';

export const IS_WINDOWS = process.platform === 'win32';

/** The full path of one of Windows' own programs, so that no file of a workspace stands in for it. */
export function systemProgram(name: string): string {
  return win32.join(process.env.SystemRoot ?? 'C:\\Windows', 'System32', name);
}
