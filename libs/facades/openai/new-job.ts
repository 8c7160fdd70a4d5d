// Turns a conversation into the request for a job.
import type { HistoryTurn, InputFile, JobRequest, Origin } from '#protocol';
import { type Ask, type Entry, joinText, MAX_OWN_METADATA, splitAtReply } from './ask.js';
import { invalid } from './errors.js';
import * as prompts from './prompts.js';
import { PROTOCOLS } from './terms.js';

const MAX_IMAGES = 16;

/** The field of each API that holds the conversation. */
export const INPUT_FIELD = { responses: 'input', chat: 'messages' } as const;

/** Where a job runs, and what of the conversation is new there. */
export interface Placement {
  session?: string;
  /** The session exists already, so it cannot be given a history. */
  exists: boolean;
  entries: Entry[];
  ifBusy?: JobRequest['if_busy'];
}

/** A history has only text, so a function's call and its output become one turn of the user's. */
function toTurns(entries: Entry[], all: Entry[]): HistoryTurn[] {
  const calls = new Map(all.flatMap((entry) => (entry.type === 'call' ? [[entry.id, entry]] : [])));
  return entries.flatMap((entry): HistoryTurn[] => {
    if (entry.type === 'answer' && entry.answer.output !== undefined)
      return [{ role: 'user', text: prompts.toolResult(calls.get(entry.id), entry.answer.output) }];
    if (entry.type !== 'message') return [];
    const paths = entry.files.map(({ path }) => path);
    const text = joinText([entry, { text: paths.length > 0 ? prompts.attachedFiles(paths) : '' }]);
    return text.trim() ? [{ role: entry.role === 'assistant' ? 'assistant' : 'user', text }] : [];
  });
}

function listImages(entries: Entry[]): string[] {
  return entries.flatMap((entry) => (entry.type === 'message' ? entry.images : []));
}

/** What some entries of the caller's come to. Of two files with one name, the later counts. */
export function gatherContent(
  entries: Entry[],
  all = entries,
): { text: string; images: string[]; files: InputFile[] } {
  const images = listImages(entries);
  const files = all.flatMap((entry) => (entry.type === 'message' ? entry.files : []));
  return {
    text: joinText(toTurns(entries, all)) || (images.length > 0 ? prompts.SEE_IMAGES : ''),
    images,
    files: [...new Map(files.map((file) => [file.path, file])).values()],
  };
}

export function toJobRequest(
  ask: Ask,
  { session, exists, entries, ifBusy }: Placement,
  label: Record<string, string>,
): JobRequest & { agent: string; origin: Origin } {
  const { fields, toolChoice } = ask;
  const { earlier, fresh } = splitAtReply(entries);
  const { text, images, files } = gatherContent(fresh, entries);
  if (!text)
    throw invalid(INPUT_FIELD[ask.api], "must end with a user's message or a tool's output");
  if (typeof toolChoice === 'object' && !ask.tools.some(({ name }) => name === toolChoice.name))
    throw invalid('tool_choice', `there is no function ${toolChoice.name} in tools`);
  const turns = toTurns(earlier, entries);
  const history = [...(fields.history ?? []), ...(exists ? [] : turns)];
  // A question may be about an earlier image, so the latest of those are sent again.
  const room = Math.max(0, MAX_IMAGES - images.length - fields.images.length);
  const earlierImages = listImages(earlier).toReversed().slice(0, room).toReversed();
  const instructions = [ask.instructions, fields.extra_instructions, prompts.demandTool(ask)];
  const metadata = Object.fromEntries(Object.entries(ask.metadata).slice(0, MAX_OWN_METADATA));
  return {
    ...fields,
    agent: ask.agent,
    session,
    if_busy: ifBusy ?? fields.if_busy,
    prompt: exists ? prompts.promptAfterTurns(turns, text) : text,
    history: history.length > 0 ? history : undefined,
    extra_instructions: joinText(instructions.map((part) => ({ text: part }))) || undefined,
    images: [...earlierImages, ...images, ...fields.images],
    files: [...files, ...fields.files],
    caller_tools: [...(toolChoice === 'none' ? [] : ask.tools), ...fields.caller_tools],
    result_schema: ask.schema ?? fields.result_schema,
    model_options: { ...ask.options, ...fields.model_options },
    metadata: { ...(fields.metadata ?? metadata), ...label },
    origin: { protocol: PROTOCOLS[ask.api], request: ask.echo },
  };
}
