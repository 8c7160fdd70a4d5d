import { messageOf } from '#base';
import { addUsage, NO_USAGE } from '#protocol';
import {
  applyCut,
  buildView,
  BYTES_PER_TOKEN,
  closeUnfinishedJobs,
  type Conversation,
  estimateMessage,
  estimateText,
  joinConversation,
  sum,
} from './context.js';
import { type Cut, specOf, type ToolSpec } from './entries.js';
import { type RunState, requireStart } from './fold.js';
import { type Message, ModelError, type OverflowError } from './model.js';
import { RECALL_TOOL } from './prompts.js';
import type { Run } from './run.js';
import { summarise, trimSummary } from './summary.js';

const OLD_OUTPUT_BYTES = 300;
const MAX_REPLY_RESERVE = 16_384;
/** Every cut costs the server its cache, so a cut goes well below the limit. */
const TARGET_SHARE = 0.55;
const SUMMARY_SHARE = 0.3;
const LOADED_TOOLS_SHARE = 0.3;

/**
 * Makes room if the next request would crowd the window, or if the server has refused it.
 * It gives false if there was no need, or nothing is left to cut.
 */
export async function makeRoom(
  run: Pick<Run, 'log' | 'history' | 'model' | 'tools' | 'signal'>,
  model: string,
  refused?: OverflowError,
): Promise<boolean> {
  const { log, history, signal } = run;
  const { state } = log;
  const window = refused?.counts.windowTokens ?? (await run.model.windowOf(model, signal));
  const weigh = (messages: Message[]): number =>
    sum(messages.map((message) => estimateMessage(message, window)));
  const conversation = joinConversation(history, state);
  // The instructions and the tools take the same room whatever is cut.
  const fixedWith = (tools: ToolSpec[]): number =>
    estimateText(requireStart(state).instructions + JSON.stringify(tools));
  const size = fixedWith(state.tools) + weigh(buildView(conversation, state.cut));

  const usable = window - Math.min(window / 4, MAX_REPLY_RESERVE);
  if (!refused && size <= usable) return false;
  // A refusal shows that the estimate was too low, or the window too high.
  const counted = refused?.counts.promptTokens ?? size;
  const corrected = (tokens: number): number =>
    refused ? Math.min(size, (tokens * size) / Math.max(size, counted)) : tokens;
  const limit = corrected(usable);
  const withdrawn = surplusTools(state, limit * LOADED_TOOLS_SHARE);
  const fixed = fixedWith(state.tools.filter(({ name }) => !withdrawn.includes(name)));
  const sizeAfter = (cut: Cut): number => fixed + weigh(buildView(conversation, cut));
  const target = Math.max(0, limit - fixed) * TARGET_SHARE;

  const maxBytes = target * SUMMARY_SHARE * BYTES_PER_TOKEN;
  const summary = state.cut.summary && trimSummary(state.cut.summary, maxBytes);
  const usual = planCut(conversation, { ...state.cut, summary }, target, weigh);
  const planned =
    [usual, withoutLastStep(conversation, usual)].find(
      (cut) => sizeAfter(cut) < corrected(window),
    ) ?? usual;
  if (sizeAfter(planned) >= size) return false;
  const leaving = messagesToSummarise(conversation, planned);
  let cut = planned;
  let usage = NO_USAGE;
  if (leaving.length > 0) {
    try {
      const result = await summarise(
        run.model,
        { model, previous: planned.summary, messages: leaving, window: limit, maxBytes },
        { signal, onUsage: (spent) => (usage = addUsage(usage, spent)) },
      );
      cut = { ...planned, summary: result };
    } catch (error) {
      if (signal.aborted || !(error instanceof ModelError)) throw error;
      const message = `${leaving.length} old messages could not be summarised, and only the tool recall finds them now. ${messageOf(error)}`;
      log.append({ type: 'warning', data: { code: 'summary_failed', message } });
    }
  }
  const recall = run.tools().filter(({ name }) => name === RECALL_TOOL);
  log.append({
    type: 'context.changed',
    data: { reason: planned.dropped > state.cut.dropped ? 'summarised' : 'shortened' },
    private: {
      cut: { ...cut, summarised: Math.max(cut.summarised, cut.dropped) },
      tools: recall.map(specOf),
      withdrawn,
      spent: usage === NO_USAGE ? undefined : { model, usage },
    },
  });
  return true;
}

/** The messages that a cut drops and that the summary does not cover yet. */
function messagesToSummarise({ messages, promptAt }: Conversation, cut: Cut): Message[] {
  const earlier = messages.slice(cut.summarised, Math.min(cut.dropped, promptAt));
  const own = messages.slice(Math.max(cut.summarised, promptAt), cut.dropped);
  return [...closeUnfinishedJobs(earlier), ...own];
}

/** The oldest of the loaded tools that do not fit a budget. The model can load them again. */
function surplusTools(state: RunState, maxTokens: number): string[] {
  const pinned = new Set([RECALL_TOOL, ...requireStart(state).tools.map(({ name }) => name)]);
  const loaded = state.tools.filter(({ name }) => !pinned.has(name));
  const sizes = loaded.map((tool) => estimateText(JSON.stringify(tool)));
  return loaded
    .slice(0, -1)
    .filter((_, at) => sum(sizes.slice(at)) > maxTokens)
    .map(({ name }) => name);
}

/** Drops a last reply that overflows the window by itself. Feedback on that reply stays. */
function withoutLastStep({ messages, promptAt }: Conversation, cut: Cut): Cut {
  const end = messages.findLastIndex(({ role }) => role !== 'user') + 1;
  return end > promptAt ? { ...cut, dropped: Math.max(cut.dropped, end) } : cut;
}

/** Shortens old tool output, and if that is not enough drops the oldest messages. */
function planCut(
  conversation: Conversation,
  earlier: Cut,
  target: number,
  weigh: (messages: Message[]) => number,
): Cut {
  const { messages, promptAt } = conversation;
  const lastStep = Math.max(
    promptAt,
    messages.findLastIndex(({ role }) => role === 'assistant'),
  );
  const latestBytes = (target * BYTES_PER_TOKEN) / 2 / Math.max(1, messages.length - lastStep - 1);
  const shortened: Cut = {
    ...earlier,
    archived: true,
    clips: [
      { before: lastStep, bytes: OLD_OUTPUT_BYTES, keepsImages: false },
      {
        before: messages.length,
        bytes: Math.max(OLD_OUTPUT_BYTES, Math.floor(latestBytes)),
        keepsImages: true,
      },
    ],
  };
  if (weigh(buildView(conversation, shortened)) <= target) return shortened;

  const weights = applyCut(conversation, { ...shortened, dropped: 0 }).map((message, at) =>
    at === promptAt ? 0 : weigh([message]),
  );
  const room = target * (1 - SUMMARY_SHARE) - weigh(messages.slice(promptAt, promptAt + 1));
  // A call leaves with its results, and an earlier job's messages leave together.
  const opensUnit = (at: number): boolean =>
    messages[at]?.role === (at > promptAt ? 'assistant' : 'user');
  let dropped = earlier.dropped;
  let left = sum(weights.slice(dropped));
  while (dropped < lastStep && (left > room || !opensUnit(dropped)))
    left -= weights[dropped++] ?? 0;
  return { ...shortened, dropped };
}
