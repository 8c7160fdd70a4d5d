// A job as a task of MCP's tasks extension. The job is all of its state.
import type { DetailedTask, Task, TaskStore } from '@modelcontextprotocol/server/ext/tasks';
import { hasCode, hasEnded, type Job } from '#protocol';
import type { Door } from '../door/index.js';
import { listAwaitedActions } from '../door/watch.js';
import { submitForms, toForms } from './forms.js';
import { toProtocolError } from './refusal.js';
import { toJobResult } from './results.js';

type Terms = Pick<Task, 'ttlMs' | 'pollIntervalMs'>;

/** `create` takes the id of a job that exists, as `context.job`. The door's key bounds what is found. */
export function openTaskStore(door: Door, terms: Terms): TaskStore {
  const { jobs } = door.errand;

  async function withJob<T>(id: string, use: (job: Job) => T | Promise<T>): Promise<T | undefined> {
    try {
      await door.reserve('job');
      return await use(await jobs.get(id));
    } catch (error) {
      if (hasCode(error, 'not_found')) return undefined;
      throw toProtocolError(error, door.report);
    }
  }

  return {
    create: async ({ context }) => toTask(await jobs.get(String(context?.job)), terms),
    get: (id) => withJob(id, (job) => toDetailedTask(job, terms)),
    update: async (id, responses) =>
      (await withJob(id, (job) => submitForms(jobs, job, responses).then(() => true))) ?? false,
    cancel: async (id) => (await withJob(id, () => jobs.cancel(id))) !== undefined,
  };
}

function toTask(job: Job, terms: Terms): Task {
  const { id: taskId, created_at: createdAt, ended_at } = job;
  // A live job does not say when it last changed, so it is shown as of now.
  const lastUpdatedAt = ended_at ?? new Date().toISOString();
  return { taskId, status: toTaskStatus(job), createdAt, lastUpdatedAt, ...terms };
}

/** A task's `failed` is for errors of the protocol, so a failed job completes with `isError`. */
function toTaskStatus(job: Job): Task['status'] {
  if (job.status === 'cancelled') return 'cancelled';
  if (hasEnded(job.status)) return 'completed';
  return listAwaitedActions(job).length > 0 ? 'input_required' : 'working';
}

function toDetailedTask(job: Job, terms: Terms): DetailedTask {
  const task = toTask(job, terms);
  const [action] = listAwaitedActions(job);
  if (action) return { ...task, status: 'input_required', inputRequests: toForms(action) };
  if (task.status === 'completed')
    return { ...task, status: 'completed', result: toJobResult(job) };
  return { ...task, status: task.status === 'cancelled' ? 'cancelled' : 'working' };
}
