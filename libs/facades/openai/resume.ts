// A request that answers a job's questions goes on with that job, so that nothing runs twice.
import { stringifyJson } from '#base';
import { hasCode } from '#protocol';
import type { Door } from '../door/index.js';
import { type Answer, type Ask, type Entry, splitAtReply } from './ask.js';
import { ifMissing, invalid } from './errors.js';
import { readJob, type Target } from './follow.js';
import { parseId } from './ids.js';
import { gatherContent, INPUT_FIELD, type Placement } from './new-job.js';
import type { Attempt } from './retries.js';
import type { Question } from './stretch.js';
import { type JobRequest, loadRequest, toTerms } from './terms.js';

interface Reply extends Question {
  given: Answer;
}

/**
 * Gives the stretch that follows the answers, or the place for a new job that takes over from the
 * waiting one. Gives undefined if the request answers no job.
 */
export async function resumeJob(
  door: Door,
  ask: Ask,
  { mayRepeat }: Attempt,
): Promise<Target | Placement | undefined> {
  const { fresh } = splitAtReply(ask.entries);
  const latest = fresh.filter(isAnswer).at(-1);
  if (!latest) return undefined;
  const field = INPUT_FIELD[ask.api];
  const unknown = invalid(field, `there is no call or approval request ${latest.id}`);
  const position = parseId(latest.id, 'call', 'mcpr');
  // The call may be another provider's, in a conversation that has moved here.
  if (!position && ask.entries.some((entry) => entry.type === 'call' && entry.id === latest.id))
    return undefined;
  if (!position) throw unknown;

  const { job } = position;
  const request = await loadRequest(door, ask.api, job).catch(ifMissing(unknown));
  const terms = toTerms(ask.api, request);
  const { stretches, messages } = await readJob(door, { job, terms });
  const { last, questions = [] } = stretches.get(position.after) ?? {};
  if (!last || !questions.some(({ id }) => id === latest.id)) throw unknown;
  const replies = matchAnswers(ask, questions);
  const open = replies.filter(({ isSettled }) => !isSettled);
  const said = fresh.filter((entry) => entry.type === 'message');
  const message = gatherContent(said);

  const isNewTurn = open.length === 0 && message.text !== '' && !messages.includes(message.text);
  if (isNewTurn) return undefined;
  if (isHandoff(ask, request, replies)) {
    const { session } = await door.errand.jobs.get(job);
    const entries = [...replies.map(toCall), ...replies.map(({ given }) => given), ...said];
    return { session, exists: true, entries, ifBusy: open.length > 0 ? 'interrupt' : undefined };
  }
  const changed = mayRepeat ? undefined : replies.find(contradictsLog);
  if (changed) throw invalid(field, `${changed.id} has been settled with another answer`);

  // The message goes first, so that the model reads it together with the answers.
  if (open.length > 0 && message.text) await sendMessage(door, job, message, latest.id);
  for (const { action, given } of open) {
    await door.errand.jobs.answer(action.job, action.id, given.answer).catch((error: unknown) => {
      if (!hasCode(error, 'conflict')) throw error;
    });
  }
  return { job, after: last.id, terms };
}

function isAnswer(entry: Entry): entry is Answer {
  return entry.type === 'answer';
}

function matchAnswers({ api, entries }: Ask, questions: Question[]): Reply[] {
  const answers = new Map(entries.filter(isAnswer).map((answer) => [answer.id, answer]));
  return questions.flatMap((question) => {
    const given = answers.get(question.id);
    if (given) return { ...question, given };
    if (question.isSettled) return [];
    throw invalid(INPUT_FIELD[api], `has no answer to ${question.id} (${question.action.name})`);
  });
}

/** The Agents SDK hands a conversation to another agent by a function, and sends that one's terms. */
function isHandoff(ask: Ask, request: JobRequest, replies: Reply[]): boolean {
  const known = new Set(request.caller_tools.map(({ name }) => name));
  const hasOtherTerms =
    ask.agent !== request.agent ||
    !request.extra_instructions.includes(ask.instructions) ||
    ask.tools.some(({ name }) => !known.has(name)) ||
    (ask.schema !== undefined && request.result_schema === undefined);
  // An approval is for a call that only the waiting job can make.
  return hasOtherTerms && replies.every(({ action }) => action.type === 'tool');
}

function toCall({ id, action }: Reply): Entry {
  return { type: 'call', id, name: action.name, arguments: stringifyJson(action.arguments) };
}

function contradictsLog({ output, isAllowed, given: { answer } }: Reply): boolean {
  if (isAllowed !== undefined) return isAllowed !== (answer.decision === 'allow');
  // The log has a note in place of an empty output.
  return output !== undefined && Boolean(answer.output) && output !== answer.output;
}

async function sendMessage(
  { errand }: Door,
  job: string,
  { text, images, files }: ReturnType<typeof gatherContent>,
  idempotencyKey: string,
): Promise<void> {
  for (const { path, content } of files) {
    const { session } = await errand.jobs.get(job);
    await errand.files.write(session, path, Buffer.from(content, 'base64'));
  }
  await errand.jobs.message(job, { text, images }, { idempotencyKey });
}
