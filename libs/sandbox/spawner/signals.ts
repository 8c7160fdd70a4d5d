import { spawnSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { IS_WINDOWS, systemProgram } from '../platform.js';

/** How long before a command's end, and how long after it, a SIGTERM to the spawner explains it. */
const BEFORE_MS = 1000;
const AFTER_MS = 100;
const ENDED_BY_SIGTERM = 143;
const TASKKILL_MS = 3000;

let lastSigterm = -Infinity;

/** A service manager signals every process at once. The spawner stays, since the worker drains. */
export function outliveSigterm(): void {
  process.on('SIGTERM', () => (lastSigterm = performance.now()));
}

/**
 * Whether a command that has just ended did so because every process got SIGTERM. A command that
 * signals itself ends with the same code, but the spawner then gets no signal.
 */
export async function endedByShutdown(exitCode: number, startedAt: number): Promise<boolean> {
  if (exitCode === 0) return false;
  const since = Math.max(startedAt, performance.now() - BEFORE_MS);
  if (exitCode === ENDED_BY_SIGTERM && lastSigterm < since) await sleep(AFTER_MS);
  return lastSigterm >= since;
}

/** Signals a process, or with a negative number a process group, which Windows does not have. */
export function kill(pid: number, signal: NodeJS.Signals): void {
  if (IS_WINDOWS && pid < 0) return;
  try {
    process.kill(pid, signal);
  } catch {
    // It has ended already.
  }
}

/** Kills a command by its first process. A sandbox that is still being built has no group yet. */
export function killTree(pid: number): void {
  if (IS_WINDOWS) {
    // taskkill finds processes by their parents, so the first must live until it has finished.
    const args = ['/t', '/f', '/pid', String(pid)];
    spawnSync(systemProgram('taskkill.exe'), args, { windowsHide: true, timeout: TASKKILL_MS });
  }
  kill(-pid, 'SIGKILL');
  kill(pid, 'SIGKILL');
}
