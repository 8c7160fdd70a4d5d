// A job's items as a task's updates.
import { type Artifact, type StreamResponse, TaskState, type TaskStatus } from '@a2a-js/sdk';
import { callTitle, hasEnded, type Job } from '#protocol';
import type { JobWatch, WatchedItem } from '../door/watch.js';
import {
  describeWork,
  getContextId,
  readArtifacts,
  readTask,
  type TaskScope,
  toArtifact,
  toMessage,
  toStatus,
  toTextPart,
} from './task.js';

/** The task comes first and a status last. `isOver` says that there is nothing to wait for in between. */
export async function* streamTask(
  scope: TaskScope,
  job: Job,
  watch: JobWatch,
  { historyLength, isOver }: { historyLength?: number; isOver: boolean },
): AsyncGenerator<StreamResponse, void, undefined> {
  const task = await readTask(scope, job, { historyLength });
  const updates = new TaskUpdates(job, isOver ? '' : watch.reply);
  if (updates.answer) task.artifacts.push(toArtifact('answer', toTextPart(updates.answer)));
  yield { payload: { $case: 'task', value: task } };
  if (isOver) return yield updates.toLast(job, watch);

  for await (const item of watch.follow(job)) {
    if (item.type !== 'rest') {
      yield* updates.translate(item, watch);
      continue;
    }
    if (hasEnded(item.job.status)) yield* updates.finish(await readArtifacts(scope, item.job));
    yield updates.toLast(item.job, watch);
  }
}

class TaskUpdates {
  private readonly ids: { taskId: string; contextId: string };

  /** `answer` is the text that the client has in the artifact of that name. */
  constructor(
    private readonly job: Job,
    public answer: string,
  ) {
    this.ids = { taskId: job.id, contextId: getContextId(job) };
  }

  translate(item: WatchedItem, { reply, last }: JobWatch): StreamResponse[] {
    switch (item.type) {
      case 'start':
      case 'settled':
        return [this.toWorking(last)];
      // The answer is the model's last reply, so the first words of each replace the one before.
      case 'text':
        return [this.write(reply, reply.length > item.text.length && item.text)];
      case 'retraction':
        return item.characters > 0 ? [this.write('', false)] : [];
      case 'call': {
        const isRunning = item.call.status === 'running';
        return isRunning ? [this.toWorking(last, callTitle(item.call))] : [];
      }
      case 'warning':
        return [this.toWorking(last, item.message)];
      default:
        return [];
    }
  }

  /** Leaves the client with the artifacts of the ended task. An answer that it has whole is not sent again. */
  finish(artifacts: Artifact[]): StreamResponse[] {
    const content = artifacts.find(({ name }) => name === 'answer')?.parts[0]?.content;
    const output = content?.$case === 'text' ? content.value : '';
    const closing =
      output || this.answer ? [this.write(output, output === this.answer && '', true)] : [];
    const others = artifacts.filter(({ name }) => name !== 'answer');
    return [...closing, ...others.map((artifact) => this.toArtifactUpdate(artifact, false, true))];
  }

  toLast(job: Job, watch: JobWatch): StreamResponse {
    return this.toStatusUpdate(toStatus(job, watch), describeWork(job));
  }

  /** Makes the client's answer `whole`: by appending `added`, or else by replacing it. */
  private write(whole: string, added: string | false, isLast = false): StreamResponse {
    this.answer = whole;
    const artifact = toArtifact('answer', toTextPart(added === false ? whole : added));
    return this.toArtifactUpdate(artifact, added !== false, isLast);
  }

  private toWorking({ id, at: timestamp }: JobWatch['last'], text?: string): StreamResponse {
    const { job } = this;
    const message = text ? toMessage(job, `${job.id}-${id}`, toTextPart(text)) : undefined;
    return this.toStatusUpdate({ state: TaskState.TASK_STATE_WORKING, message, timestamp });
  }

  private toStatusUpdate(status: TaskStatus, metadata?: object): StreamResponse {
    return { payload: { $case: 'statusUpdate', value: { ...this.ids, status, metadata } } };
  }

  private toArtifactUpdate(
    artifact: Artifact,
    append: boolean,
    lastChunk: boolean,
  ): StreamResponse {
    const value = { ...this.ids, artifact, append, lastChunk, metadata: undefined };
    return { payload: { $case: 'artifactUpdate', value } };
  }
}
