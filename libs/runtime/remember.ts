import type { Log } from '#agent';
import { commitTurn } from '#memory';
import { codeOf, messageOf } from '#protocol';

/** Adds what an ended job said and did to its session's memory. Safe to repeat. */
export async function rememberRun(
  job: { id: string; prompt: string },
  log: Log,
  folders: { memory: string; staging: string },
): Promise<void> {
  if (!log.state.start) return;
  const messages = [{ role: 'user' as const, content: job.prompt }, ...log.state.messages];
  try {
    await commitTurn(folders.memory, { job: job.id, messages }, folders.staging);
  } catch (error) {
    // The job still has to end, and its log still holds what it did.
    const message = `This job could not be added to the session's memory (${codeOf(error) ?? messageOf(error)}).`;
    log.append({ type: 'warning', data: { code: 'memory_not_saved', message } });
  }
}
