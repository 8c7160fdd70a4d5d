import type { Message } from '#agent';
import { parseJson } from '#base';
import { JsonObject, type List, pageOf, type SessionMessage } from '#protocol';
import { type Folder, turnsOf } from './folder.js';

/** A page stops early once its texts come to this. */
const PAGE_CHARS = 16 * 1024 * 1024;

/** The whole history, newest first, from before the message with the number `before`. */
export async function listMessages(
  folder: Folder,
  limit: number,
  before = Infinity,
): Promise<List<SessionMessage>> {
  const found: SessionMessage[] = [];
  let chars = 0;
  for await (const { job, first, messages } of turnsOf(folder, before - 1)) {
    const described = messages.map((message, index) => describe(message, first + index + 1, job));
    for (const message of described.slice(0, Math.max(0, before - 1 - first)).toReversed()) {
      if (found.length === limit || chars > PAGE_CHARS) {
        return pageOf([...found, message], found.length, ({ id }) => id);
      }
      found.push(message);
      chars += JSON.stringify(message).length;
    }
  }
  return pageOf(found, limit, ({ id }) => id);
}

function describe(message: Message, number: number, job: string | null): SessionMessage {
  const calls = message.role === 'assistant' ? message.tool_calls : undefined;
  return {
    id: `msg_${number}`,
    job,
    role: message.role,
    text: message.content ?? '',
    tool_calls: calls?.map(({ id, function: { name, arguments: json } }) => ({
      id,
      name,
      arguments: JsonObject.safeParse(parseJson(json)).data ?? {},
    })),
    call_id: message.role === 'tool' ? message.tool_call_id : undefined,
  };
}
