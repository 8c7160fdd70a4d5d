import { randomUUID } from 'node:crypto';
import { messageOf, oneLine } from '#base';
import type { InputFile, JobEvent } from '#protocol';

const MAX_SLUG_CHARS = 60;
const SHOWN_CHARS = 200;
const SUBTASKS = ['Understand the request', 'Plan the change', 'Make it', 'Check the result'];

/** CSAgent's folder of notes on one request. Paths are from the workspace. */
export interface Task {
  /** Tells the model of the folder. */
  instructions: string;
  /** To be written when the job starts. */
  files: InputFile[];
  /** Brings the files up to an event. Gives a warning the first time that this fails. */
  record(event: JobEvent, save: (file: InputFile) => Promise<unknown>): Promise<JobEvent[]>;
}

export function openTask(name: string, goal: string, now = new Date()): Task {
  const createdAt = now.toISOString();
  const slug = slugOf(name);
  const date = createdAt.slice(0, 10);
  const folder = `.csagent/tasks/${slug}-${date}`;
  const id = randomUUID().replaceAll('-', '');
  const file = (base: string, text: string): InputFile => ({
    path: `${folder}/${base}`,
    content: `\uFEFF${text}\n`,
  });
  const facts = (status: string, finished_at?: string): InputFile => {
    const fields = { id, slug, date, goal, status, created_at: minuteOf(createdAt), finished_at };
    return file('task.json', JSON.stringify(fields, null, 2));
  };
  const entries = ['# Progress'];
  const progress = (at: string, title: string, text: string): InputFile => {
    entries.push(`## ${minuteOf(at)} — ${title}\n${text}`);
    return file('PROGRESS.md', entries.join('\n\n'));
  };
  let calls = 0;
  let hasWarned = false;

  function changesAt({ type, at, data }: JobEvent): InputFile[] {
    if (type === 'tool.ended') {
      const status = data.status === 'ok' ? 'done' : 'failed';
      const text = `Status: ${status}\n${data.name}: ${oneLine(data.output, SHOWN_CHARS)}`;
      return [progress(at, `step ${++calls}`, text)];
    }
    if (type !== 'job.completed' && type !== 'job.failed' && type !== 'job.cancelled') return [];
    const status = type === 'job.completed' ? 'complete' : 'incomplete';
    return [progress(at, 'final', `Status: ${status}`), facts(status, minuteOf(at))];
  }

  return {
    instructions: `For work of several steps, fill in PLAN.md and SUBTASKS.md in ${folder}. The other files there are kept for you.`,
    files: [
      facts('in_progress'),
      file(
        'PLAN.md',
        `# Task: ${oneLine(goal, SHOWN_CHARS)}\n\n## Goal\n${goal}\n\n## Plan\n\n## Risks`,
      ),
      file('SUBTASKS.md', ['# Subtasks\n', ...SUBTASKS.map((item) => `- [ ] ${item}`)].join('\n')),
      progress(createdAt, 'start', 'Status: in_progress'),
    ],
    async record(event, save) {
      try {
        for (const changed of changesAt(event)) await save(changed);
        return [];
      } catch (error) {
        if (hasWarned) return [];
        hasWarned = true;
        const message = `The task's files were not updated: ${messageOf(error)}`;
        return [{ ...event, type: 'warning', data: { code: 'task_not_saved', message } }];
      }
    },
  };
}

function slugOf(name: string): string {
  const joined = name.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, '-');
  // Counted in code points, so that the longest fits a file name.
  const [head = ''] = new RegExp(`[^-].{0,${MAX_SLUG_CHARS - 1}}`, 'u').exec(joined) ?? [];
  return head.replace(/-$/, '') || 'task';
}

function minuteOf(time: string): string {
  return time.slice(0, 16).replace('T', ' ');
}
