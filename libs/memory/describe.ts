import { imagesIn, type Message } from '#agent';
import { parseJson } from '#base';
import {
  JsonObject,
  type List,
  toPage,
  type PageRequest,
  Refusal,
  SessionMemory,
  type SessionMessage,
} from '#protocol';
import { type MemoryFolder, readTurns } from './folder.js';
import { attachImages } from './messages.js';

/** A page stops early once its texts and images come to this. */
const PAGE_CHARS = 16 * 1024 * 1024;

/** Ask for `isUpdating` before reading the folder, or an update that ends between them is missed. */
export function describeMemory(
  { summary, total, lessons, recent }: MemoryFolder,
  isUpdating: boolean,
): SessionMemory {
  const ifNotCovered = isUpdating ? 'updating' : 'behind';
  const summary_status = (summary?.covers ?? 0) >= total ? 'current' : ifNotCovered;
  return SessionMemory.parse({ summary: summary ?? null, summary_status, lessons, recent });
}

/** A page of the whole history, newest first. */
export async function listMessages(
  folder: MemoryFolder,
  { limit, after }: PageRequest,
): Promise<List<SessionMessage>> {
  if (after !== undefined && !/^msg_[1-9]\d{0,14}$/.test(after)) {
    throw new Refusal('invalid_request', 'after: must be a message id', 'after');
  }
  const before = after === undefined ? Infinity : Number(after.slice('msg_'.length));
  const found: SessionMessage[] = [];
  let chars = 0;
  for await (const { job, first, messages } of readTurns(folder, before - 1)) {
    const wanted = messages.slice(0, Math.max(0, before - 1 - first));
    for (const [index, stored] of [...wanted.entries()].toReversed()) {
      if (found.length === limit || chars > PAGE_CHARS) {
        return { ...toPage(found, limit, ({ id }) => id), has_more: true };
      }
      const [whole = stored] = await attachImages(folder.path, [stored]);
      const message = describeMessage(whole, first + index + 1, job);
      found.push(message);
      chars += JSON.stringify(message).length;
    }
  }
  return toPage(found, limit, ({ id }) => id);
}

function describeMessage(message: Message, number: number, job: string | null): SessionMessage {
  const calls = message.role === 'assistant' ? message.tool_calls : undefined;
  const images = imagesIn(message);
  return {
    id: `msg_${number}`,
    job,
    role: message.role,
    text: message.content ?? '',
    images: images.length > 0 ? images : undefined,
    tool_calls: calls?.map(({ id, function: { name, arguments: json } }) => ({
      id,
      name,
      arguments: JsonObject.safeParse(parseJson(json)).data ?? {},
    })),
    call_id: message.role === 'tool' ? message.tool_call_id : undefined,
  };
}
