// The routes under /api/session, and /api/data.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { pause } from '#base';
import { hasCode, ignoreNotFound, NO_USAGE, Refusal, type Session, type Summary } from '#protocol';
import { readIdempotencyKey } from '../door/http.js';
import { type AgentCppHost, collect } from './host.js';
import { SessionId, toSessionName, toSessionRequest } from './names.js';
import { type Cost, type Message, toCost, toMessage } from './shapes.js';

const MAX_SESSIONS = 1000;
const MAX_HISTORY_BYTES = 16 * 1024 * 1024;
/** Sessions that are made in one second take the ids of the next seconds, up to this many. */
const MAX_SECONDS_AHEAD = 100;
const SUMMARY_WAIT_SECONDS = 120;
const SUMMARY_LOOK_SECONDS = 0.25;

const Named = z.object({ session_id: SessionId });

/** Gives false if the session exists already. */
export async function createSession({ errand }: AgentCppHost, id: string): Promise<boolean> {
  try {
    await errand.sessions.create(toSessionRequest(id));
    return true;
  } catch (error) {
    if (hasCode(error, 'conflict')) return false;
    throw error;
  }
}

async function createByTime(host: AgentCppHost): Promise<string> {
  const now = Math.floor(Date.now() / 1000);
  for (let second = now; second < now + MAX_SECONDS_AHEAD; second++) {
    if (await createSession(host, String(second))) return String(second);
  }
  throw new Refusal('rate_limited', 'An id is a second, so sessions cannot be made this fast.');
}

/** Makes the key's first current session. Requests that race for it all get the same one. */
export async function startCurrent(host: AgentCppHost): Promise<string> {
  const own = await createByTime(host);
  if (await host.choices.writeFirst('session', own)) return own;
  const { session: other = own } = await host.choices.read();
  if (other !== own) await host.errand.sessions.delete(own);
  return other;
}

export async function newSession(host: AgentCppHost): Promise<object> {
  const key = readIdempotencyKey(host.request);
  // A repeat has to find the same id, so that id cannot be the time.
  const id = key
    ? createHash('sha256').update(key).digest('hex').slice(0, 16)
    : await createByTime(host);
  if (key) await createSession(host, id);
  await host.choices.write('session', id);
  return { status: 'OK', session_id: id };
}

function listConversations({ errand, signal }: AgentCppHost): Promise<Session[]> {
  return collect(errand.sessions.list({ titled: true, limit: MAX_SESSIONS, signal }));
}

export async function listSessions(host: AgentCppHost): Promise<object> {
  return { session_list: (await listConversations(host)).map(({ name }) => name) };
}

export async function listUsage(host: AgentCppHost): Promise<object> {
  const costs = (await listConversations(host)).map(({ name, usage }): [string, Cost] => [
    name,
    toCost(usage ?? NO_USAGE),
  ]);
  return { usages: Object.fromEntries(costs) };
}

export async function openSession(
  host: AgentCppHost,
  maxBytes = MAX_HISTORY_BYTES,
): Promise<object> {
  const { errand, signal } = host;
  const name = toSessionName((await host.readJson(Named)).session_id);
  await host.reserve('page');
  const { summary } = await errand.sessions.memory(name, { signal });
  const newest: Message[] = [];
  let bytes = 0;
  for await (const stored of errand.sessions.messages(name, { signal })) {
    const message = toMessage(stored);
    bytes += Buffer.byteLength(JSON.stringify(message));
    if (bytes > maxBytes) break;
    newest.push(message);
  }
  await host.choices.write('session', name);
  return {
    messages: newest.toReversed(),
    ...(bytes > maxBytes && { truncated: true }),
    memory: summary !== null,
    ...(summary && { memory_created_at: toSeconds(summary) }),
  };
}

/** errand summarises in the background, and agent.cpp's caller expects to wait for the result. */
export async function summarise(
  host: AgentCppHost,
  seconds = SUMMARY_WAIT_SECONDS,
): Promise<object> {
  const { errand, signal } = host;
  const { session } = await host.choices.read();
  const before =
    session === undefined
      ? undefined
      : await errand.sessions.memory(session, { signal }).catch(ignoreNotFound);
  if (session === undefined || !before) return toDone(null);
  if (before.summary_status === 'current') return toDone(before.summary);
  await errand.sessions.distill(session, { signal });
  const deadline = Date.now() + seconds * 1000;
  while (Date.now() < deadline) {
    const { summary, summary_status: status } = await errand.sessions.memory(session, { signal });
    const isNew = summary?.created_at !== before.summary?.created_at;
    if (isNew || status === 'current') return toDone(summary);
    if (status === 'behind')
      throw new Refusal(
        'unavailable',
        "No summary was made. If the model failed, the worker's log says why.",
      );
    await pause(SUMMARY_LOOK_SECONDS, signal);
  }
  const why = `No summary came within ${seconds} seconds. It may still come, and if it fails the worker's log says why.`;
  throw new Refusal('unavailable', why);
}

function toDone(summary: Summary | null): object {
  return { status: 'done', memory_created_at: summary ? toSeconds(summary) : '-1' };
}

export async function clearSession({ errand, choices }: AgentCppHost): Promise<object> {
  const { session } = await choices.read();
  if (session !== undefined) await errand.sessions.clear(session).catch(ignoreNotFound);
  return { status: 'cleared' };
}

export async function deleteSession(host: AgentCppHost): Promise<object> {
  const { errand, choices, channels } = host;
  const name = toSessionName((await host.readJson(Named)).session_id);
  // A bot's session has the channel's name, and a chat's has its id after that.
  if ((await channels()).some((channel) => `${name}-`.startsWith(`${channel.name}-`))) {
    const advice = `DELETE /v1/sessions/${name} does it.`;
    throw new Refusal('forbidden', `This route does not delete a channel's session. ${advice}`);
  }
  await errand.sessions.delete(name).catch(ignoreNotFound);
  if ((await choices.read()).session === name) await choices.erase('session');
  return { status: 'deleted' };
}

function toSeconds({ created_at }: Summary): string {
  return String(Math.floor(Date.parse(created_at) / 1000));
}
