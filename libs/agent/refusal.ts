// Servers word their limits in countless ways, so a refusal is met by trying smaller requests.
import { countOf } from '#base';
import { applyCut, findLastStep, joinConversation } from './context.js';
import type { Cut } from './entries.js';
import { imagesIn, ModelError, OverflowError, type Reply, type Spent, UNHEARD } from './model.js';
import { waitInPlace } from './outage.js';
import { nextRequest } from './request.js';
import { resetStep, type Run } from './run.js';
import { deepestCut, makeRoom, recordCut } from './shrink.js';
import { describeSummary, emptySummary } from './summary.js';

/** Each roughly halves the history, so together they lead from any window to any other. */
const MAX_SHRINKS = 12;
/** Once a job has had a reply, its history is the likely cause, and this many cuts need no proof. */
const CUTS_ON_TRUST = 2;

/** Asks until the server accepts, with less of the history after each refusal. */
export async function askUntilAccepted(run: Run, ask: () => Promise<Reply>): Promise<Reply> {
  const { log } = run;
  let isProven = false;
  for (let cuts = 0; ;) {
    try {
      return await ask();
    } catch (error) {
      if (run.signal.aborted || !(error instanceof ModelError && error.concernsRequest))
        throw error;
      if (isBare(run)) throw explain(error);
      const isTrusted =
        error instanceof OverflowError ||
        (log.state.acceptedCut && !error.retryable && cuts < CUTS_ON_TRUST);
      const needsProof = !isTrusted && !isProven;
      resetStep(log, error.message, needsProof ? await askWithoutHistory(run) : undefined);
      if (needsProof) isProven = true;
      // The server may only have recovered, so the history gets one more try before it is cut.
      if (needsProof && error.retryable) continue;
      await cutFurther(run, error, cuts++ < MAX_SHRINKS);
    }
  }
}

function explain(error: ModelError): ModelError {
  if (!(error instanceof OverflowError)) return error;
  const why = "Even with the history cut, the request does not fit the model's window.";
  return new ModelError(`${why} ${error.message}`, false);
}

/** Rejects if no cut can help, before any summary is paid for. The reply itself is not used. */
async function askWithoutHistory(run: Run): Promise<Spent> {
  const { log, signal } = run;
  const request = nextRequest(run, bareCut(run));
  const onDiscard = (spent: Spent): void => resetStep(log, 'the reply was of no use', spent);
  const ask = (): Promise<Reply> => run.model.reply(request, { ...UNHEARD, onDiscard }, signal);
  const { model, usage } = await waitInPlace(ask, signal);
  return { model, usage };
}

/** Takes the mildest remedy that is left. No amount of text cures an image, so images go first. */
async function cutFurther(run: Run, refusal: ModelError, mayShrink: boolean): Promise<void> {
  const isOverflow = refusal instanceof OverflowError;
  if (!isOverflow && dropImages(run, refusal)) return;
  const counts = isOverflow ? refusal.counts : {};
  if (mayShrink && (await makeRoom(run, nextRequest(run).model, counts))) return;
  if (!dropImages(run, refusal)) dropTheRest(run, refusal);
}

/** Drops the images before the latest step or, if there are none, the latest step's own. */
function dropImages(run: Run, refusal: ModelError): boolean {
  const { log } = run;
  const conversation = joinConversation(run.history, log.state);
  const countImages = (cut: Cut): number => applyCut(conversation, cut).flatMap(imagesIn).length;
  const before = countImages(log.state.cut);
  const cut = [findLastStep(conversation), conversation.messages.length]
    .map((imagesFrom) => ({ ...log.state.cut, imagesFrom }))
    .find((plan) => countImages(plan) < before);
  if (!cut) return false;
  const message = `From now on, requests leave out ${countOf(before - countImages(cut), 'image')}. ${refusal.message}`;
  log.append({ type: 'warning', data: { code: 'images_dropped', message } });
  log.append({ type: 'context.changed', data: { reason: 'shortened' }, private: { cut } });
  return true;
}

/** Drops all the messages that can go or, if that is done, the summary. */
function dropTheRest(run: Run, refusal: ModelError): void {
  const { log } = run;
  const bare = bareCut(run);
  const message = `The history is left out, and only the tool recall finds it now. ${refusal.message}`;
  log.append({ type: 'warning', data: { code: 'summary_failed', message } });
  const cut = keepsSame(run, bare) ? bare : { ...bare, summary: log.state.cut.summary };
  recordCut(run, 'shortened', { cut });
}

/** The last resort. Its empty summary replaces the session's, which may be the cause too. */
function bareCut({ history, log: { state } }: Run): Cut {
  const cut = deepestCut(joinConversation(history, state), state.cut);
  return { ...cut, summary: cut.summary && emptySummary() };
}

function isBare(run: Run): boolean {
  return keepsSame(run, bareCut(run)) && !describeSummary(run.log.state.cut.summary);
}

function keepsSame({ history, log: { state } }: Run, cut: Cut): boolean {
  const kept = (plan: Cut): string =>
    JSON.stringify(applyCut(joinConversation(history, state), plan));
  return kept(cut) === kept(state.cut);
}
