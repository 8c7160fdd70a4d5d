// A conversation has two records. The session keeps its messages and their images for good, but only
// those of jobs that got a reply and have ended. A job has all that happened, until it is removed.
import { type Errand, hasEnded, type Session, type SessionMessage } from '#protocol';
import type { Turn } from './turn.js';

/** A session's turns, newest first. It reads only as many pages as are asked for. */
export async function* readHistory(
  errand: Pick<Errand, 'jobs' | 'sessions'>,
  { name, cleared_at: clearedAt }: Session,
  signal?: AbortSignal,
): AsyncGenerator<Turn, void> {
  const groups = groupByJob(errand.sessions.messages(name, { signal }));
  const filter = { session: name, created_after: clearedAt ?? undefined, signal };
  const jobs = errand.jobs.list(filter)[Symbol.asyncIterator]();
  let [group, job] = await Promise.all([groups.next(), jobs.next()]);
  while (!job.done) {
    const remembered = group.done ? undefined : group.value;
    const { id, status } = job.value;
    const jobId = remembered?.messages[0]?.job;
    // Ids sort by time. Messages that no job wrote come before any job that is still live.
    const isJobNext = !remembered || (jobId ? id >= jobId : !hasEnded(status));
    if (isJobNext) {
      yield { id, job: job.value, messages: jobId === id ? (remembered?.messages ?? []) : [] };
      job = await jobs.next();
    } else yield remembered;
    if (!isJobNext || jobId === id) group = await groups.next();
  }
  if (!group.done) yield group.value;
  yield* groups;
}

/** Messages that no job wrote are split into turns at each of the user's. */
async function* groupByJob(messages: AsyncIterable<SessionMessage>): AsyncGenerator<Turn, void> {
  let group: SessionMessage[] = [];
  for await (const message of messages) {
    const oldest = group.at(-1);
    if (oldest && (oldest.job !== message.job || (!oldest.job && oldest.role === 'user'))) {
      yield { id: oldest.job ?? oldest.id, messages: group.toReversed() };
      group = [];
    }
    group.push(message);
  }
  const oldest = group.at(-1);
  if (oldest) yield { id: oldest.job ?? oldest.id, messages: group.toReversed() };
}
