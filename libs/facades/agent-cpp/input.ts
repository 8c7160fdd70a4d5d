// `/api/input` and `/api/input/stream`. A request is one job, which goes on if its client leaves.
import { z } from 'zod';
import { stringifyJson } from '#base';
import {
  type ChildAction,
  ErrandError,
  explainFailure,
  hasCode,
  ignoreNotFound,
  type Job,
  JobRequest,
  ModelName,
  Refusal,
  refusals,
  Transcript,
} from '#protocol';
import { readIdempotencyKey } from '../door/http.js';
import { TRUNCATION_NOTE } from '../door/watch.js';
import type { AgentCppHost } from './host.js';
import { SessionId, toSessionName } from './names.js';
import { CANNOT_ASK, fromChannel, NO_CAPTION } from './prompts.js';
import { chooseModel } from './providers.js';
import { createSession, startCurrent } from './sessions.js';
import { toCost, toMessage } from './shapes.js';
import { type StreamEvent, Turn } from './turn.js';

const MAX_PICTURE_CHARS = 16 * 1024 * 1024;
const MAX_SEARCHED_MESSAGES = 200;

/** This is not strict, because agent.cpp ignores the fields that it does not know. */
const Input = z
  .object({
    messages: z.string('must be one text').max(3_990_000),
    model: ModelName.nullish(),
    think: z.boolean().nullish(),
    images: JobRequest.shape.images.nullable(),
    channel: SessionId.or(z.literal('')).nullish(),
    session_id: SessionId.or(z.literal('')).nullish(),
  })
  .refine(({ messages, images }) => /\S/.test(messages) || images?.length, {
    path: ['messages'],
    message: 'must not be blank',
  });
type Input = z.infer<typeof Input>;

export async function answerInput(host: AgentCppHost): Promise<object> {
  const turn = new Turn();
  const events = follow(host, await submit(host), turn);
  let next = await events.next();
  while (!next.done) next = await events.next();
  const job = next.value;
  const images = turn.tools.length > 0 ? await findPictures(host, job) : [];
  const content = turn.replies.join('\n\n');
  const text = job.status === 'completed' ? (job.output ?? '') : content;
  return {
    content,
    thinking: turn.thinking,
    tools: turn.tools,
    rounds: job.steps,
    usage: toCost(job.usage),
    // The bots read these two, which only earlier versions of agent.cpp send.
    messages: [toMessage({ role: 'assistant', text, images })],
    thinkings: turn.thinking,
  };
}

export async function streamInput(host: AgentCppHost): Promise<undefined> {
  const id = await submit(host);
  async function* toTheEnd(): AsyncGenerator<object> {
    try {
      const { usage } = yield* follow(host, id, new Turn());
      yield { type: 'done', usage: toCost(usage) };
    } catch (error) {
      if (host.signal.aborted) throw error;
      yield { type: 'error', message: explainFailure(error, host.report).error.message };
    }
  }
  async function* frames(): AsyncGenerator<string> {
    for await (const event of toTheEnd()) yield `data: ${stringifyJson(event)}\n\n`;
  }
  await host.stream(frames());
  return undefined;
}

/** Gives the job's id. This is apart from the wait, so that the body is not held for as long. */
async function submit(host: AgentCppHost): Promise<string> {
  const input = await host.readJson(Input);
  const { session: current, provider } = await host.choices.read();
  const asked = input.model === 'default' ? undefined : (input.model ?? undefined);
  const model = provider === undefined ? asked : await chooseModel(host, provider, asked);
  const text = /\S/.test(input.messages) ? input.messages : NO_CAPTION;
  const { id } = await host.errand.jobs.create(
    {
      prompt: input.channel ? fromChannel(input.channel, text) : text,
      session: await chooseSession(host, input, current),
      model,
      think: input.think ?? undefined,
      images: input.images ?? [],
    },
    { idempotencyKey: readIdempotencyKey(host.request) },
  );
  host.response.setHeader('Location', `/v1/jobs/${id}`);
  return id;
}

async function chooseSession(
  host: AgentCppHost,
  { channel, session_id: id }: Input,
  current: string | undefined,
): Promise<string> {
  const known = channel || (id ? undefined : current);
  if (known) {
    await createSession(host, known);
    return toSessionName(known);
  }
  if (!id) return startCurrent(host);
  const name = toSessionName(id);
  if (!(await host.errand.sessions.get(name).catch(ignoreNotFound)))
    throw new Refusal('invalid_request', 'session not found');
  if (name !== current) await host.choices.write('session', name);
  return name;
}

/** Gives a job's events, and returns the job. It throws if the job ended without an answer. */
async function* follow(
  host: AgentCppHost,
  id: string,
  turn: Turn,
): AsyncGenerator<StreamEvent, Job, void> {
  const transcript = new Transcript();
  let kept = 0;
  host.keep(kept);
  for await (const event of host.errand.jobs.events(id, { signal: host.signal })) {
    for (const item of transcript.add(event)) {
      yield* turn.add(item);
      if (turn.chars > kept) host.keep((kept = 2 * turn.chars));
      if (item.type === 'action') await reject(host, item.action);
      if (item.type !== 'end') continue;
      const { status, error } = item.job;
      // agent.cpp also answers with what it has when its rounds run out.
      if (error?.code === 'step_limit') yield turn.addNote(error.message);
      else if (status !== 'completed') {
        const { code, message } = error ?? { code: status, message: 'The job was cancelled.' };
        throw new ErrandError(code, message, { status: 500 });
      }
      if (item.truncated) yield turn.addNote(TRUNCATION_NOTE);
      return item.job;
    }
  }
  throw refusals.noJob();
}

async function reject({ errand }: AgentCppHost, { job, id }: ChildAction): Promise<void> {
  try {
    await errand.jobs.answer(job, id, { decision: 'reject', reason: CANNOT_ASK });
  } catch (error) {
    // It is settled already, or its agent has approvers, whom the job then waits for.
    if (!hasCode(error, 'conflict', 'forbidden')) throw error;
  }
}

/** The pictures that the job's tools showed, which a bot passes on to its chat. */
async function findPictures(host: AgentCppHost, { id, session }: Job): Promise<string[]> {
  const pictures: string[] = [];
  let chars = 0;
  let hasReachedJob = false;
  const options = { limit: MAX_SEARCHED_MESSAGES, signal: host.signal };
  try {
    // The job has run, so a turn that comes late is no reason to refuse its answer.
    await host.reserve('page').catch(() => undefined);
    for await (const { job, role, images = [] } of host.errand.sessions.messages(
      session,
      options,
    )) {
      if (job !== id && hasReachedJob) break;
      hasReachedJob = job === id;
      if (!hasReachedJob || role !== 'tool') continue;
      chars += images.reduce((sum, { length }) => sum + length, 0);
      if (chars > MAX_PICTURE_CHARS) break;
      pictures.unshift(...images);
    }
  } catch (error) {
    ignoreNotFound(error);
  }
  return pictures;
}
