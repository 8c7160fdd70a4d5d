import { randomUUID } from 'node:crypto';
import { errorMessage, oneLine } from '#base';
import {
  type CreateOptions,
  type EndItem,
  type Errand,
  type Follower,
  followJob,
  hasResult,
  type InputFile,
  type Item,
  type Job,
  type NewJob,
} from '#protocol';

const MAX_NAME_CHARS = 4096;
const MAX_SLUG_CHARS = 60;
const SHOWN_CHARS = 200;
const SUBTASKS = ['Understand the request', 'Plan the change', 'Make it', 'Check the result'];

export interface SubmittedJob {
  job: Job;
  /** As `followJob`. A task's files are kept up to date for as long as this runs. */
  follow: (follower: Follower) => Promise<EndItem>;
}

/** Creates a job, with CSAgent's task folder if a task is named. */
export async function submitWithTask(
  { jobs, sessions, files }: Pick<Errand, 'jobs' | 'sessions' | 'files'>,
  request: NewJob,
  taskName: string | undefined,
  options?: CreateOptions,
): Promise<SubmittedJob> {
  const { request: sent = request, update } = taskName ? openTask(taskName, request) : {};
  const job = await jobs.create(sent, options);
  const findSessionId = async (): Promise<string> => (await sessions.get(job.session)).id;
  const sessionId = update && (await findSessionId().catch(() => undefined));
  let hasWarned = false;

  async function record(item: Item, onItem: Follower['onItem']): Promise<void> {
    try {
      for (const { path, content } of update?.(item) ?? []) {
        // A write would bring a deleted session back, or land in a later one of the same name.
        if ((await findSessionId()) !== sessionId) throw new Error('Its session was deleted.');
        await files.write(job.session, path, content);
      }
    } catch (error) {
      const message = `The task's files were not updated: ${errorMessage(error)}`;
      if (!hasWarned) await onItem?.({ type: 'warning', code: 'task_not_saved', message });
      hasWarned = true;
    }
    await onItem?.(item);
  }

  const follow: SubmittedJob['follow'] = (follower) =>
    followJob(jobs, job.id, { ...follower, onItem: (item) => record(item, follower.onItem) });
  return { job, follow };
}

/** CSAgent's folder of notes on one request. Paths are from the workspace. */
interface Task {
  /** The request, with the folder's first files and a word to the model about them. */
  request: NewJob;
  /** Returns the files that an item of the job changes. */
  update: (item: Item) => InputFile[];
}

function openTask(name: string, request: NewJob): Task {
  const goal = request.prompt;
  const createdAt = currentMinute();
  const slug = slugify(name);
  const date = createdAt.slice(0, 10);
  const folder = `.csagent/tasks/${slug}-${date}`;
  const id = randomUUID().replaceAll('-', '');
  const file = (base: string, text: string): InputFile => ({
    path: `${folder}/${base}`,
    content: `\uFEFF${text}\n`,
  });
  const facts = (status: string, finished_at?: string): InputFile => {
    const fields = { id, slug, date, goal, status, created_at: createdAt, finished_at };
    return file('task.json', JSON.stringify(fields, null, 2));
  };
  const entries = ['# Progress'];
  const progress = (title: string, text: string): InputFile => {
    entries.push(`## ${currentMinute()} — ${title}\n${text}`);
    return file('PROGRESS.md', entries.join('\n\n'));
  };
  const plan = `# Task: ${oneLine(goal, SHOWN_CHARS)}\n\n## Goal\n${goal}\n\n## Plan\n\n## Risks`;
  const first = [
    facts('in_progress'),
    file('PLAN.md', plan),
    file('SUBTASKS.md', ['# Subtasks\n', ...SUBTASKS.map((item) => `- [ ] ${item}`)].join('\n')),
    progress('start', 'Status: in_progress'),
  ];
  const advice = `For work of several steps, fill in PLAN.md and SUBTASKS.md in ${folder}. The other files there are kept for you.`;
  let calls = 0;

  return {
    request: {
      // Files turn tracking on by default, and the notes are no reason for a patch.
      track_changes: false,
      ...request,
      files: [...(request.files ?? []), ...first],
      extra_instructions: [request.extra_instructions, advice].join('\n\n').trim(),
    },
    update(item) {
      if (item.type === 'call' && hasResult(item.call)) {
        const { name: tool, status, output } = item.call;
        const verdict = status === 'ok' ? 'done' : 'failed';
        const text = `Status: ${verdict}\n${tool}: ${oneLine(output, SHOWN_CHARS)}`;
        return [progress(`step ${++calls}`, text)];
      }
      // A job that never started has no folder, and one of the same name is another job's.
      if (item.type !== 'end' || item.job.started_at === null) return [];
      const status = item.job.status === 'completed' ? 'complete' : 'incomplete';
      return [progress('final', `Status: ${status}`), facts(status, currentMinute())];
    },
  };
}

function slugify(name: string): string {
  const joined = name
    .slice(0, MAX_NAME_CHARS)
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, '-');
  // The limit counts code points, so that the longest slug fits a file name.
  const [head = ''] = new RegExp(`[^-].{0,${MAX_SLUG_CHARS - 1}}`, 'u').exec(joined) ?? [];
  return head.replace(/-$/, '') || 'task';
}

function currentMinute(): string {
  return new Date().toISOString().slice(0, 16).replace('T', ' ');
}
