import { z } from 'zod';
import { oneLine, parseJson } from '#base';
import type { Summary, Usage } from '#protocol';
import { callsIn, type Message, type Model, ModelError, type Reply, UNHEARD } from './model.js';
import { waitInPlace } from './outage.js';
import { summaryInstructions, summaryRequest } from './prompts.js';

const LISTS = ['decisions', 'constraints', 'pending', 'failed_approaches'] as const;
export const MAX_NOTES = 12;
export const NOTE_CHARS = 240;
const SHOWN_CHARS = { user: 2000, assistant: 800, tool: 300, arguments: 200 };
const MAX_PASSAGE_BYTES = 48_000;
/** A passage that is refused below this size is not refused for its size. */
const MIN_REFUSED_BYTES = 2000;
const MAX_PASSAGES = 8;

const Notes = z
  .array(z.unknown())
  .catch([])
  .transform((notes) =>
    notes
      .filter((note) => typeof note === 'string')
      // A note must not pass for the start of another message from memory.
      .map((note) => oneLine(note.replace(/\[(MEMORY|SESSION CONTEXT)\]/gi, ''), NOTE_CHARS))
      .filter(Boolean)
      .slice(0, MAX_NOTES),
  );

/** Reads what a model or another program wrote, and holds it to the limits of summary.json. */
export const LenientSummary = z.object({
  decisions: Notes,
  constraints: Notes,
  pending: Notes,
  failed_approaches: Notes,
  created_at: z.string().catch(() => new Date().toISOString()),
});

export function emptySummary(): Summary {
  return LenientSummary.parse({});
}

export function describeSummary(summary: Summary | undefined): string {
  return LISTS.flatMap((list) =>
    summary?.[list].length
      ? [`${list.replace('_', ' ')}:`, ...summary[list].map((note) => `- ${note}`)]
      : [],
  ).join('\n');
}

interface SummaryRequest {
  model: string;
  previous: Summary | undefined;
  /** The messages that `previous` does not cover. */
  messages: Message[];
  /** The size of the model's window, in tokens. */
  window: number;
  /** The most that the notes may take. */
  maxBytes: number;
  /** The server has just refused a request, which the log does not show. */
  followsRefusal?: boolean;
}

/** Folds messages into a summary, a passage at a time. Rejects with a `ModelError`. */
export async function summarise(
  server: Model,
  request: SummaryRequest,
  context: { signal: AbortSignal; onUsage: (usage: Usage) => void },
): Promise<Summary | undefined> {
  const { model, previous, messages, window, maxBytes } = request;
  const instructions = summaryInstructions(MAX_NOTES);
  let summary = previous;
  // At three bytes a token, a passage takes a third of the window.
  const passages = splitIntoPassages(messages, Math.min(window, MAX_PASSAGE_BYTES));
  for (const [index, passage] of passages.entries()) {
    const notes = Object.fromEntries(LISTS.map((list) => [list, summary?.[list] ?? []]));
    const content = summaryRequest(notes, passage);
    const ask = (): Promise<Reply> =>
      server.reply(
        { model, instructions, tools: [], messages: [{ role: 'user', content }] },
        { ...UNHEARD, onDiscard: ({ usage }) => context.onUsage(usage) },
        context.signal,
      );
    let reply: Reply;
    try {
      reply = await (index > 0 || request.followsRefusal
        ? waitInPlace(ask, context.signal)
        : ask());
    } catch (error) {
      const bytes = Buffer.byteLength(passage);
      const isRefused = error instanceof ModelError && error.concernsRequest && !error.retryable;
      if (!isRefused || bytes < MIN_REFUSED_BYTES) throw error;
      const smaller = { ...request, window: Math.floor(bytes / 4), followsRefusal: true };
      return summarise(server, smaller, context);
    }
    const { text, usage } = reply;
    context.onUsage(usage);
    const json = text.slice(text.indexOf('{'), text.lastIndexOf('}') + 1);
    const next = LenientSummary.safeParse(parseJson(json)).data;
    if (!next) throw new ModelError('The model did not answer with a JSON object.', true);
    if (describeSummary(next)) {
      summary = trimSummary({ ...next, created_at: new Date().toISOString() }, maxBytes);
    }
  }
  return summary;
}

/** Drops the last note of the longest list until the summary fits. */
export function trimSummary(summary: Summary, maxBytes: number): Summary {
  const longest = LISTS.reduce((a, b) => (summary[b].length > summary[a].length ? b : a));
  if (summary[longest].length <= 1 || Buffer.byteLength(describeSummary(summary)) <= maxBytes)
    return summary;
  return trimSummary({ ...summary, [longest]: summary[longest].slice(0, -1) }, maxBytes);
}

/** Splits messages into passages for the model. If there are too many, the oldest are left out. */
function splitIntoPassages(messages: Message[], maxBytes: number): string[] {
  const passages: string[] = [];
  for (const text of messages.flatMap(describeMessage)) {
    const line = Buffer.from(text).toString('utf8', 0, maxBytes);
    const last = passages.at(-1);
    if (last === undefined || Buffer.byteLength(last + line) > maxBytes) passages.push(line);
    else passages[passages.length - 1] = `${last}\n${line}`;
  }
  return passages.slice(-MAX_PASSAGES);
}

function describeMessage(message: Message): string[] {
  const { role, content } = message;
  const said = content ? [`${role}: ${oneLine(content, SHOWN_CHARS[role])}`] : [];
  const calls = callsIn(message).map(
    ({ function: call }) => `call: ${call.name} ${oneLine(call.arguments, SHOWN_CHARS.arguments)}`,
  );
  return [...said, ...calls];
}
