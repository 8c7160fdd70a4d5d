import { randomUUID } from 'node:crypto';
import { type JobEvent, messageOf, oneLine } from '#protocol';
import { type Workspace, writeFile } from '#sandbox';

const BOM = '\uFEFF';
const SLUG_CHARS = 100;
const RESULT_CHARS = 200;
const SUBTASKS = ['Understand the request', 'Plan the change', 'Make it', 'Check it'];

/** CSAgent's folder for a task: its goal, outlines for the model, and what each call did. */
export interface TaskFiles {
  /** For the model. */
  instructions: string;
  record: (event: JobEvent) => void;
  /** Resolves once all that was recorded is written. */
  written: () => Promise<unknown>;
}

export function openTaskFiles(
  workspace: Workspace,
  name: string,
  goal: string,
  warn: (message: string) => void,
): TaskFiles {
  const words = name.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ['task'];
  const slug = Buffer.from(words.join('-'))
    .toString('utf8', 0, SLUG_CHARS)
    .replace(/[-\uFFFD]+$/, '');
  const createdAt = minuteOf(new Date().toISOString());
  const date = createdAt.slice(0, 10);
  const folder = `.csagent/tasks/${slug}-${date}`;
  const task = { id: randomUUID().replaceAll('-', ''), slug, date, goal };
  let progress = '';
  let calls = 0;
  let writing: Promise<unknown> = Promise.resolve();
  let hasFailed = false;

  function write(file: string, text: string): void {
    writing = writing
      .then(() => writeFile(workspace, `${folder}/${file}`, Buffer.from(BOM + text)))
      .catch((error: unknown) => {
        if (!hasFailed) warn(`The task's files cannot be written: ${messageOf(error)}`);
        hasFailed = true;
      });
  }
  function setStatus(status: string, finished_at?: string): void {
    write(
      'task.json',
      JSON.stringify({ ...task, status, created_at: createdAt, finished_at }, null, 2),
    );
  }
  function addProgress(at: string, title: string, text: string): void {
    progress += `## ${minuteOf(at)} — ${title}\n${text}\n\n`;
    write('PROGRESS.md', progress);
  }

  setStatus('in_progress');
  write('PLAN.md', `# Task: ${goal}\n\n## Goal\n${goal}\n\n## Plan\n\n## Risks\n`);
  write('SUBTASKS.md', SUBTASKS.map((subtask) => `- [ ] ${subtask}\n`).join(''));
  addProgress(new Date().toISOString(), 'start', goal);
  return {
    instructions: `You may keep your plan in PLAN.md and SUBTASKS.md in ${folder}.`,
    record({ type, at, data }) {
      if (type === 'tool.ended') {
        const status = data.status === 'ok' ? 'done' : 'failed';
        const result = `${data.name}: ${oneLine(data.output, RESULT_CHARS)}`;
        addProgress(at, `step ${++calls}`, `Status: ${status}\n${result}`);
      } else if (type === 'job.completed' || type === 'job.failed' || type === 'job.cancelled') {
        const status = type === 'job.completed' ? 'complete' : 'incomplete';
        addProgress(at, 'final', `Status: ${status}`);
        setStatus(status, minuteOf(at));
      }
    },
    written: () => writing,
  };
}

function minuteOf(time: string): string {
  return time.slice(0, 16).replace('T', ' ');
}
