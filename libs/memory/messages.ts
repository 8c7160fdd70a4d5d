import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { type Message, Reasoning } from '#agent';
import { stringifyJson } from '#base';
import { type NewFile, unlessMissing } from '#base/disk';
import { JsonObject } from '#protocol';
import { readMemoryFile, sha256 } from './files.js';

// How messages are stored: in conversation.json, in history/ and, for their images, in images/.

const STORED_NAME = /^images\/[\da-f]{64}\.(png|jpeg|gif|webp)$/;
const DATA_URL = /^data:image\/(png|jpeg|gif|webp);base64,/;

/** Other programs leave null where they have nothing. */
function optional<T>(schema: z.ZodType<T>): z.ZodType<T | undefined> {
  return schema.optional().catch(undefined);
}

const Call = z.object({
  id: z.string(),
  type: z.literal('function').default('function'),
  function: z.object({ name: z.string(), arguments: z.string() }),
  extra_content: optional(JsonObject),
});

const Parts = z
  .array(z.object({ text: z.string().optional() }))
  .transform((parts) => parts.flatMap(({ text }) => text ?? []).join(' '));
const Text = z.union([z.string(), Parts]);

/** The names of files beside the conversation. */
const Images = optional(z.array(z.string()));

const StoredMessage: z.ZodType<Message> = z.discriminatedUnion('role', [
  z.object({
    role: z.literal('user'),
    content: Text,
    images: Images,
    mid_turn: optional(z.literal(true)),
  }),
  z.object({
    role: z.literal('assistant'),
    content: Text.nullable().default(null),
    tool_calls: optional(z.array(Call)),
    reasoning_content: optional(Reasoning.shape.reasoning_content),
    reasoning: optional(Reasoning.shape.reasoning),
    reasoning_details: optional(Reasoning.shape.reasoning_details),
  }),
  z.object({ role: z.literal('tool'), tool_call_id: z.string(), content: Text, images: Images }),
]);

/** Keeps the items that are messages. A system message is left out: memory gives no instructions. */
export function toMessages(items: unknown[]): Message[] {
  return items.flatMap((item) => StoredMessage.safeParse(item).data ?? []);
}

/**
 * The new items of conversation.json. While the conversation only grows, those that another program
 * wrote stay exactly as they are. After a cut, items that are not messages are kept at the start.
 */
export function toStoredItems(stored: unknown[], added: Message[], kept?: Message[]): unknown[] {
  if (!kept) return [...stored, ...added];
  return [...stored.filter((item) => !StoredMessage.safeParse(item).success), ...kept];
}

const Turn = z.object({
  /** Null for messages that another program wrote. */
  job: z.string().nullable(),
  /** The number of its first message. */
  first: z.int(),
  messages: z.array(StoredMessage),
});
export type Turn = z.infer<typeof Turn>;

const turnFileName = (number: number): string => `history/${String(number).padStart(6, '0')}.json`;

/** Whether errand gives a file this path, from the memory folder. */
export function isMessagesFile(path: string): boolean {
  return STORED_NAME.test(path) || /^history\/\d{6,}\.json$/.test(path);
}

export function turnFile(folder: string, number: number, turn: Turn): NewFile {
  return { path: join(folder, turnFileName(number)), content: `${stringifyJson(turn)}\n` };
}

/** Gives undefined if the file is gone or damaged. */
export async function readTurn(folder: string, number: number): Promise<Turn | undefined> {
  return (await readMemoryFile(folder, turnFileName(number), Turn)).value;
}

/** How far history/ goes, for a folder that has lost its state.json. */
export async function measureHistory(folder: string): Promise<{ turns: number; messages: number }> {
  const names = (await unlessMissing(readdir(join(folder, 'history')))) ?? [];
  const turns = names.reduce((most, name) => Math.max(most, Number.parseInt(name, 10) || 0), 0);
  const last = await readTurn(folder, turns);
  return { turns, messages: last ? last.first + last.messages.length : 0 };
}

/** Replaces each image by the name of its file, and adds that file to `files`. */
export function detachImages(messages: Message[], files: Map<string, Buffer>): Message[] {
  return messages.map((message) => {
    if (message.role === 'assistant' || !message.images) return message;
    const images = message.images.flatMap((url) => {
      const [prefix, type] = DATA_URL.exec(url) ?? [];
      if (prefix === undefined) return STORED_NAME.test(url) ? url : [];
      const bytes = Buffer.from(url.slice(prefix.length), 'base64');
      const name = `images/${sha256(bytes)}.${type}`;
      files.set(name, bytes);
      return name;
    });
    return { ...message, images };
  });
}

/** Replaces each file name by its image. An image whose file is gone is left out. */
export function attachImages(folder: string, messages: Message[]): Promise<Message[]> {
  const load = async (name: string): Promise<string[]> => {
    const type = STORED_NAME.exec(name)?.[1];
    const bytes = type && (await unlessMissing(readFile(join(folder, name))));
    return bytes ? [`data:image/${type};base64,${bytes.toString('base64')}`] : [];
  };
  return Promise.all(
    messages.map(async (message) =>
      message.role === 'assistant' || !message.images
        ? message
        : { ...message, images: (await Promise.all(message.images.map(load))).flat() },
    ),
  );
}
