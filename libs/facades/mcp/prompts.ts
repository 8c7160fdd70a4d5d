// What the calling model reads.
import { shorten, stringifyJson } from '#base';
import type { ChildAction, Job } from '#protocol';
import { listAwaitedActions } from '../door/watch.js';

const MAX_LISTED_CHANGES = 20;

export const INSTRUCTIONS =
  'errand runs agents as durable jobs, each in a sandboxed workspace. Start one with run_job. ' +
  'A job goes on when a call returns, and each result says what to call next.';

export const DESCRIPTIONS = {
  run_job:
    'Hand a task to an agent that has a shell and files of its own, and wait for its answer. ' +
    'Only prompt is required. Name the session of an earlier job to go on with its conversation ' +
    'and files. If the job is not done in time, call get_job, and do not start it again.',
  get_job: 'Get a job, and wait until it has ended or needs an answer.',
  answer_action:
    'Answer an action that a job waits for, and wait for the job again. An approval takes a ' +
    'decision, and lets the job run that call, so ask the user if in doubt. A call of one of ' +
    'your caller_tools takes its output.',
  cancel_job: 'Stop a job. What it has done so far stays.',
  get_diff: 'Get the patch of a job that has ended, and that had a repo, files or track_changes.',
  read_file: "Read a file in a session's workspace.",
};

/** The job's answer if it has one, and then where it stands and what to call next. */
export function describeJob(job: Job): string[] {
  const { id, status, session, output, result, error } = job;
  const name = `The job ${id} of the session ${session}`;
  const actions = listAwaitedActions(job);
  if (actions.length > 0) {
    const lines = [`${name} waits. Call answer_action for each of these:`];
    return [[...lines, ...actions.map(describeAction)].join('\n')];
  }
  if (status === 'cancelled') return [`${name} was cancelled.${describeChanges(job)}`];
  if (error) {
    const failure = `${name} failed (${error.code}): ${error.message}${describeChanges(job)}`;
    return output ? [failure, output] : [failure];
  }
  if (status !== 'completed') return [`${name} is ${status}. Call get_job to wait for it.`];
  const answer = result === null ? output : stringifyJson(result);
  return [...(answer ? [answer] : []), `${name} has completed.${describeChanges(job)}`];
}

function describeAction({ id, type, name, arguments: input }: ChildAction): string {
  const call = `${name} ${stringifyJson(input)}`;
  return type === 'tool'
    ? `- The action ${id} needs the output of your tool: ${call}`
    : `- The action ${id} needs a decision on: ${call}`;
}

function describeChanges({ changes }: Job): string {
  if (!changes?.length) return '';
  const paths = changes.slice(0, MAX_LISTED_CHANGES).map(({ path }) => shorten(path, 200));
  const more = changes.length > paths.length ? ` and ${changes.length - paths.length} more` : '';
  return `\nIt changed ${paths.join(', ')}${more}. Call get_diff or read_file to see them.`;
}
