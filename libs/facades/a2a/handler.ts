// A2A's twelve methods, on the jobs of one agent.
import { AgentCard, type Task } from '@a2a-js/sdk';
import { TaskNotCancelableError, UnsupportedOperationError } from '@a2a-js/sdk/errors';
import type { A2ARequestHandler } from '@a2a-js/sdk/server';
import { hasEnded } from '#protocol';
import { isAtRest } from '../door/watch.js';
import { listTasks } from './list.js';
import { noPush } from './refusal.js';
import { send } from './send.js';
import { streamTask } from './stream.js';
import { findJob, readTask, type TaskScope, toStatus, watchTask } from './task.js';

/** `onFailure` sees what a method throws before the SDK does. A stream throws to its reader. */
export function createHandler(
  scope: TaskScope,
  onFailure: (error: unknown) => void,
): A2ARequestHandler {
  function observed<Params, Result>(
    method: (params: Params) => Promise<Result>,
  ): (params: Params) => Promise<Result> {
    return (params) =>
      method(params).catch((error: unknown) => {
        onFailure(error);
        throw error;
      });
  }

  return {
    sendMessage: observed(async (request) => {
      const { historyLength, returnImmediately } = request.configuration ?? {};
      const sent = await send(scope, request);
      let { job } = sent;
      if (!returnImmediately && !isAtRest(job))
        for await (const item of sent.watch.follow(job)) if (item.type === 'rest') ({ job } = item);
      const task = await readTask(scope, job, { historyLength });
      return { ...task, status: toStatus(job, sent.watch) };
    }),
    async *sendMessageStream(request) {
      const { job, watch } = await send(scope, request);
      const { historyLength } = request.configuration ?? {};
      yield* streamTask(scope, job, watch, { historyLength, isOver: isAtRest(job) });
    },
    async *resubscribe({ id }) {
      await findJob(scope, id);
      const watch = watchTask(scope, id);
      await watch.catchUp();
      const job = await findJob(scope, id);
      if (hasEnded(job.status))
        throw new UnsupportedOperationError('This task has ended. GetTask gives its outcome.');
      yield* streamTask(scope, job, watch, { isOver: false });
    },
    getTask: observed(async ({ id, historyLength }) =>
      readTask(scope, await findJob(scope, id), { historyLength }),
    ),
    listTasks: observed((request) => listTasks(scope, request)),
    cancelTask: observed(({ id }) => cancelTask(scope, id)),
    // The SDK reads only this of the card, before it starts a stream of 0.3.
    getAgentCard: async () => AgentCard.fromJSON({ capabilities: { streaming: true } }),
    getAuthenticatedExtendedAgentCard: () =>
      Promise.reject(new UnsupportedOperationError('An agent has only its one card.')),
    createTaskPushNotificationConfig: refusePush,
    getTaskPushNotificationConfig: refusePush,
    listTaskPushNotificationConfigs: refusePush,
    deleteTaskPushNotificationConfig: refusePush,
  };
}

async function cancelTask(scope: TaskScope, id: string): Promise<Task> {
  await findJob(scope, id);
  const job = await scope.door.errand.jobs.cancel(id);
  if (job.status === 'completed' || job.status === 'failed')
    throw new TaskNotCancelableError(`This task has ${job.status} already.`);
  return readTask(scope, job);
}

function refusePush(): Promise<never> {
  return Promise.reject(noPush());
}
