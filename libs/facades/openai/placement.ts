// Chooses the session of a new job.
import { hasCode, hasEnded, type Job, type Session } from '#protocol';
import type { Door } from '../door/index.js';
import type { Ask } from './ask.js';
import { noConversation } from './conversations.js';
import { ifMissing, invalid } from './errors.js';
import { readStretch } from './follow.js';
import { parseId } from './ids.js';
import type { Placement } from './new-job.js';
import { isMadeHere } from './retries.js';
import { loadTerms } from './terms.js';

const PREVIOUS = 'previous_response_id';

export async function placeJob(door: Door, ask: Ask): Promise<Placement> {
  const { entries, previous, conversation } = ask;
  const named = conversation ?? ask.session;
  if (ask.fields.session !== undefined && (named ?? previous) !== undefined)
    throw invalid('errand.session', 'does not go with another way to choose the session');
  if (previous !== undefined) {
    const session = await findSessionAfter(door, previous);
    // Two requests may follow one response at the same moment, and only the first can.
    return { session, exists: true, entries, ifBusy: 'reject' };
  }

  const name = named ?? ask.fields.session;
  if (name === undefined) return { exists: Boolean(ask.fields.from_session), entries };
  const session = await door.errand.sessions.get(name).catch((error: unknown) => {
    if (!hasCode(error, 'not_found')) throw error;
    if (conversation !== undefined) throw noConversation();
  });
  if (!session) return { session: name, exists: Boolean(ask.fields.from_session), entries };
  const isResent = ask.api === 'chat' && (await hasTurns(door, session));
  return {
    session: name,
    exists: true,
    entries: isResent ? entries.slice(-1) : entries,
    // The caller has moved on, so the job would wait for a day and hold this one up.
    ifBusy: (await isWaitingForCaller(door, session)) ? 'interrupt' : undefined,
  };
}

async function findFirst<T>(items: AsyncIterable<T>): Promise<T | undefined> {
  for await (const item of items) return item;
  return undefined;
}

async function hasTurns({ errand }: Door, { name, active_job }: Session): Promise<boolean> {
  if (active_job !== null) return true;
  return (await findFirst(errand.sessions.messages(name, { limit: 1 }))) !== undefined;
}

async function isWaitingForCaller(door: Door, { active_job }: Session): Promise<boolean> {
  if (active_job === null) return false;
  await door.reserve('job');
  const job = await door.errand.jobs.get(active_job);
  // A job that came by another door waits for someone else.
  return isMadeHere(job) && job.actions.length + (job.child_actions?.length ?? 0) > 0;
}

/** A session cannot be copied as it was at an earlier job, so only its latest response can go on. */
async function findSessionAfter(door: Door, id: string): Promise<string> {
  const missing = invalid(PREVIOUS, `there is no response ${id}`, 'previous_response_not_found');
  const position = parseId(id, 'resp');
  if (!position) throw missing;
  const { jobs } = door.errand;
  const look = async (): Promise<{ job: Job; latest?: Job; isLast: boolean }> => {
    const terms = await loadTerms(door, 'responses', position.job);
    const job = await jobs.get(position.job);
    const { end } = await readStretch(door, { ...position, terms });
    const latest = await findFirst(jobs.list({ session: job.session, limit: 1 }));
    return { job, latest, isLast: end !== undefined };
  };
  const { job, latest, isLast } = await look().catch(ifMissing(missing));
  if (!latest) throw missing;
  if (latest.id === job.id && isLast) return job.session;
  if (!hasEnded(job.status)) {
    const why = 'its job has not ended. Answer its function calls and approvals, or wait for it';
    throw invalid(PREVIOUS, why);
  }
  const advice = `To go on from the latest one, send conversation: ${job.session}`;
  throw invalid(PREVIOUS, `is not the latest response of its session. ${advice}`);
}
