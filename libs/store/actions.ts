import { z } from 'zod';
import { type NewEntry, stamp } from '#agent';
import { type ActionAnswer, type Job, Refusal } from '#protocol';
import { followEvents } from './follow.js';
import { type JobSnapshot, snapshotOf } from './queries.js';
import { View } from './record.js';
import type { Store } from './store.js';

const SEARCH_MS = 10_000;
const ActionEvent = z.object({ data: z.object({ id: z.string() }) });

export async function answerAction(
  store: Store,
  snapshot: JobSnapshot,
  id: string,
  answer: ActionAnswer,
): Promise<Job> {
  const { job } = snapshot;
  const action = job.actions.find((open) => open.id === id);
  if (action) {
    if ((action.type === 'tool') !== (answer.output !== undefined)) {
      const needed = action.type === 'tool' ? 'output' : 'decision';
      throw new Refusal(
        'invalid_request',
        `${needed}: is required for an action of the type ${action.type}`,
        needed,
      );
    }
    const allowed = answer.decision === 'allow' || answer.decision === 'allow_always';
    const decided = allowed ? 'allowed' : 'rejected';
    const always = answer.decision === 'allow_always' || answer.decision === 'never';
    const standing = always ? { tool: action.name, answer: allowed ? 'allow' : 'deny' } : undefined;
    const { verdict, values } = await store.call(
      'settle',
      { job: job.id, action: id, standing },
      resolution(
        { id, outcome: action.type === 'tool' ? 'answered' : decided },
        { always, reason: answer.reason, output: answer.output, failed: answer.error },
      ),
    );
    if (verdict === 'settled') return (await snapshotOf(store, View.parse(values[0]))).job;
  } else if (!(await wasRequired(store, snapshot, id))) {
    throw new Refusal('not_found', 'This job has no such action.');
  }
  throw new Refusal('conflict', 'This action is settled, or its job has been stopped.');
}

export async function expireAction(store: Store, job: string, id: string): Promise<void> {
  await store.call(
    'settle',
    { job, action: id },
    resolution({ id, outcome: 'expired' }, { always: false }),
  );
}

type Resolution = Extract<NewEntry, { type: 'action.resolved' }>;

function resolution(data: Resolution['data'], hidden: Resolution['private']): string {
  return JSON.stringify(stamp({ type: 'action.resolved', data, private: hidden }));
}

async function wasRequired(
  store: Store,
  { job, lastEventId }: JobSnapshot,
  id: string,
): Promise<boolean> {
  for await (const frames of followEvents(store, job.id, 0, AbortSignal.timeout(SEARCH_MS))) {
    for (const frame of frames) {
      if (
        frame.type === 'action.required' &&
        ActionEvent.parse(JSON.parse(frame.json)).data.id === id
      )
        return true;
      if (frame.id >= lastEventId) return false;
    }
  }
  return false;
}
