import { existsSync, readFileSync } from 'node:fs';
import { z } from 'zod';

/** Where and how tripwire.ts stops its process. It is in the file that TRAP_FILE names. */
export const Trap = z.object({
  /** Jobs up to this id are not watched. */
  newerThan: z.string(),
  /** The names of the steps at which earlier jobs were stopped. */
  done: z.array(z.string()),
  /** All workers note their steps here, so that the count follows the job. */
  stepsFile: z.string(),
  signal: z.enum(['SIGKILL', 'SIGSTOP']),
  /** `after` a Redis call means once it is sent, with its reply unread. */
  when: z.enum(['before', 'after']),
});
export type Trap = z.infer<typeof Trap>;

export interface Step {
  pid: number;
  /** Its place among the steps of that process. */
  number: number;
  name: string;
}

export function readSteps({ stepsFile }: Trap): Step[] {
  const text = existsSync(stepsFile) ? readFileSync(stepsFile, 'utf8') : '';
  return [...text.matchAll(/(\d+) (\d+) (.+)\n/g)].map(([, pid, number, name = '']) => ({
    pid: Number(pid),
    number: Number(number),
    name,
  }));
}

/**
 * The first step at which no worker has been stopped yet. Steps are counted by name and not by
 * position, because the number of writes to the log varies from job to job.
 */
export function findNextStop(trap: Trap): Step | undefined {
  const left = [...trap.done];
  return readSteps(trap).find(({ name }) => {
    const at = left.indexOf(name);
    if (at >= 0) left.splice(at, 1);
    return at < 0;
  });
}
