// Acts on one message. A crash makes the next holder act on it again, so each step can be repeated.
import { bareAnswer, oneLine } from '#base';
import { type ChildAction, hasCode, hasEnded, ignoreNotFound, type Job } from '#protocol';
import type { Channel, ChannelErrand } from './host.js';
import type { ChatRecord } from './journal.js';
import { digest, nameSession, writePrompt } from './prompt.js';
import { DECIDED, NOTICES, PROMPTS } from './texts.js';
import type { Decision, Incoming } from './transport.js';

/** How long `/new` waits for the jobs that it has stopped. */
const STOP_SECONDS = 60;
/** How far a service's clock may be behind this one. */
const CLOCK_SKEW_MS = 5000;
const TITLE_CHARS = 80;

const ANSWERS = new Map<string, Decision>([
  ['yes', 'allow'],
  ['always', 'allow_always'],
  ['no', 'reject'],
]);

/** What a message has led to: a job whose answer the chat is owed, or a reply of the channel's own. */
export interface Effect {
  job?: string;
  notice?: string;
}

/**
 * Ties a typed answer to the question that was open when it was sent. This happens before it is
 * stored, so that neither a delay nor a repeat can make it answer a later question.
 */
export function bindAnswer(message: Incoming, { question }: ChatRecord): Incoming {
  const decision = ANSWERS.get(bareAnswer(message.text).replace(/^\//, ''));
  if (!decision || !question || message.attachments.length > 0) return message;
  if (message.sentAt < question.askedAt - CLOCK_SKEW_MS) return message;
  return { ...message, choice: { action: question.action, decision } };
}

export async function actOn(
  channel: Channel,
  record: ChatRecord,
  message: Incoming,
): Promise<Effect> {
  const errand = await channel.errand();
  // A holder that was frozen learns here that it has been replaced.
  await channel.save();
  const { choice, text, attachments } = message;
  if (choice) return { notice: await answerApproval(errand, record, choice) };
  if (attachments.length > 0) return submit(channel, errand, record, message);
  // Telegram puts a link's parameter after /start.
  switch (
    text
      .trim()
      .toLowerCase()
      .replace(/^\/start .*/s, '/start')
  ) {
    case '':
      return { notice: NOTICES.unreadable };
    case '/start':
    case '/help':
      return { notice: NOTICES.help };
    case '/yes':
    case '/no':
    case '/always':
      return { notice: NOTICES.nothingToAnswer };
    case '/stop':
      return (await stopJobs(errand, record)).length > 0 ? {} : { notice: NOTICES.nothingToStop };
    case '/new':
      await startAfresh(channel, errand, record);
      return { notice: NOTICES.cleared };
    default:
      return submit(channel, errand, record, message);
  }
}

function listActions({ id, actions, child_actions }: Job): ChildAction[] {
  return [...actions.map((action) => ({ ...action, job: id })), ...(child_actions ?? [])];
}

/** Only this chat's jobs are searched, since a client can send any button that it likes. */
async function answerApproval(
  { jobs }: ChannelErrand,
  { answers }: ChatRecord,
  { action: wanted, decision }: NonNullable<Incoming['choice']>,
): Promise<string> {
  for (const id of answers.map(({ job }) => job)) {
    const job = await jobs.get(id).catch(ignoreNotFound);
    const action = job && listActions(job).find((open) => open.id === wanted);
    if (!action) continue;
    await jobs.answer(action.job, action.id, { decision });
    return DECIDED[decision];
  }
  return NOTICES.nothingToAnswer;
}

/** Gives the ids of the jobs that were live. */
async function stopJobs({ jobs }: ChannelErrand, { answers }: ChatRecord): Promise<string[]> {
  const stopped: string[] = [];
  for (const id of answers.map(({ job }) => job)) {
    const job = await jobs.get(id).catch(ignoreNotFound);
    if (!job || hasEnded(job.status)) continue;
    await jobs.cancel(id);
    stopped.push(id);
  }
  return stopped;
}

async function startAfresh(
  { name, lease: { holder }, signal }: Channel,
  errand: ChannelErrand,
  record: ChatRecord,
): Promise<void> {
  for (const id of await stopJobs(errand, record))
    await errand.jobs.wait(id, { until: 'ended', seconds: STOP_SECONDS, signal });
  // By the time that a frozen holder gets here, the session may have the next conversation.
  await errand.sessions.clear(nameSession(name, record.chat), { holder }).catch(ignoreNotFound);
}

/**
 * Steers the chat's live job, or makes one. Both use the same idempotency key, so a second attempt
 * cannot do the one after the first has done the other.
 */
async function submit(
  channel: Channel,
  errand: ChannelErrand,
  record: ChatRecord,
  message: Incoming,
): Promise<Effect> {
  const { name, terms, transport, signal } = channel;
  const { jobs } = errand;
  const session = nameSession(name, record.chat);
  const tag = digest(`${session} ${transport.account} ${message.id}`, 32);
  const metadata = { channel: name, sender: message.sender, message: tag };
  const options = { idempotencyKey: `channel:${tag}`, signal };
  async function findMade(): Promise<string | undefined> {
    for await (const job of jobs.list({ metadata: { message: tag } }))
      if (!job.parent) return job.id;
    return undefined;
  }

  // An idempotency key lasts a day, and all workers may have been away for longer.
  const made = await findMade();
  if (made) return { job: made };
  await channel.countRequest();
  await openSession(channel, errand, record.chat);
  const { text, images } = await writePrompt(channel, errand, message);

  async function steer(id: string): Promise<string | undefined> {
    const job = await jobs.get(id).catch(ignoreNotFound);
    if (!job || hasEnded(job.status)) return undefined;
    // A job that waits for an approval would not read the message until that was answered.
    const interrupt = listActions(job).some((action) => action.id === record.question?.action);
    try {
      return (await jobs.message(id, { text, images, interrupt, with: { metadata } }, options)).id;
    } catch (error) {
      if (hasCode(error, 'conflict') && !isRepeat(error)) return undefined;
      throw error;
    }
  }

  try {
    const latest = record.answers.at(-1)?.job;
    const steered = latest && (await steer(latest));
    if (steered) return steered === latest ? {} : { job: steered };
    const request = { ...terms, session, prompt: text, images, metadata };
    const job = await jobs.create(
      { ...request, extra_instructions: PROMPTS.instructions },
      options,
    );
    return { job: job.id };
  } catch (error) {
    if (isRepeat(error)) return { job: await findMade() };
    throw error;
  }
}

/** A job would make the session too, but the console's chat lists only those that have a title. */
async function openSession(
  { name, signal }: Channel,
  errand: ChannelErrand,
  chat: string,
): Promise<void> {
  const title = oneLine(`${name}: ${chat}`, TITLE_CHARS);
  try {
    await errand.sessions.create({ name: nameSession(name, chat), title }, { signal });
  } catch (error) {
    if (!hasCode(error, 'conflict')) throw error;
  }
}

/** An earlier attempt has taken the message, in another way or with other settings. */
function isRepeat(error: unknown): boolean {
  return hasCode(error, 'conflict') && error.param === 'Idempotency-Key';
}
