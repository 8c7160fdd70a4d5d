// Reads one of agent.cpp's sessions, with its images and its memory, into errand's forms.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { emptySummary, MAX_NOTES, type Message, NOTE_CHARS } from '#agent';
import { errorMessage, oneLine } from '#base';
import { decodeText, MB, statIfThere } from '#base/disk';
import { ImageUrl, type Summary } from '#protocol';
import { type Installation, parseEntry } from './installation.js';
import type { Report } from './report.js';

const MAX_FILE_MB = 256;
const MEMORY_FILE = 'agent-cpp-memory.txt';

const Part = z.union([
  z.string(),
  z.object({ text: z.string() }),
  z.object({ image_url: z.union([z.string(), z.object({ url: z.string() })]) }),
]);
const StoredMessage = z.object({ role: z.string(), content: z.union([z.string(), z.array(Part)]) });
type StoredMessage = z.infer<typeof StoredMessage>;

const List = z.array(z.unknown(), 'it is not a list');

const Memory = z.object({
  abstracts: z.string().trim().default(''),
  keywords: z.string().trim().default(''),
  created_at: z.coerce.number().positive().max(1e11).optional().catch(undefined),
});

export interface Conversation {
  messages: Message[];
  summary: Summary | undefined;
  /** For its workspace, by path. */
  files: Map<string, Uint8Array>;
}

export function readConversation(from: Installation, id: string, report: Report): Conversation {
  const read = <T>(folder: string, schema: z.ZodType<T>): T | undefined => {
    const path = `${folder}/${id}.json`;
    return report.attempt(path, () => readStoredFile(join(from.workspace, path), schema));
  };
  const items = read('sessions', List) ?? [];
  const assets = read('assets/messages', List) ?? [];
  const lost = { messages: 0, images: 0 };
  const messages = items.flatMap((item): Message[] => {
    const stored = StoredMessage.safeParse(item).data;
    const role = stored && findRole(from, stored);
    if (!stored || !role) {
      lost.messages++;
      return [];
    }
    const { text: content, urls } = splitContent(stored, assets);
    const images =
      role === 'assistant' ? [] : urls.flatMap((url) => ImageUrl.safeParse(url).data ?? []);
    lost.images += urls.length - images.length;
    if (!content && images.length === 0) return [];
    if (role === 'assistant') return [{ role, content }];
    // A result has no call id, so it stays the text that the model was given.
    const isResult = role === 'tool' && { mid_turn: true as const };
    return [{ role: 'user', content, ...(images.length > 0 && { images }), ...isResult }];
  });
  if (lost.messages > 0) {
    const why = 'they lack a role or a content, or are system messages';
    report.leaveOut(`${lost.messages} of the messages of ${id}`, why);
  }
  if (lost.images > 0) {
    const why = 'they are missing, or are not a PNG, JPEG, GIF or WebP of up to 10 MB';
    report.leaveOut(`${lost.images} of the images of ${id}`, why);
  }
  return { messages, ...convertMemory(id, read('memorys', Memory), report) };
}

function readStoredFile<T>(path: string, schema: z.ZodType<T>): T | undefined {
  const stats = statIfThere(path);
  if (!stats) return undefined;
  if (!stats.isFile() || stats.size > MAX_FILE_MB * MB)
    throw new Error(`it is not a file of up to ${MAX_FILE_MB} MB`);
  const text = decodeText(readFileSync(path));
  try {
    return parseEntry(schema, JSON.parse(text));
  } catch (error) {
    throw new Error(`it is damaged (${oneLine(errorMessage(error), 200)})`, { cause: error });
  }
}

/** Roles are the names that were set at the time. Under an earlier name, only a reply is a bare text. */
function findRole(
  { settings }: Installation,
  { role, content }: StoredMessage,
): Message['role'] | undefined {
  if (role === 'tool') return role;
  if (role === settings.user_name || role === 'user') return 'user';
  if (role === settings.agent_name || role === 'assistant') return 'assistant';
  if (role === 'system' || role === 'memory') return undefined;
  return typeof content === 'string' ? 'assistant' : 'user';
}

/** A part such as "#3" is an index into the session's saved images. */
function splitContent(
  { content }: StoredMessage,
  assets: unknown[],
): { text: string; urls: unknown[] } {
  const texts: string[] = [];
  const urls: unknown[] = [];
  for (const part of typeof content === 'string' ? [{ text: content }] : content) {
    if (typeof part === 'string') {
      if (/^#\d+$/.test(part)) urls.push(assets[Number(part.slice(1))]);
      else texts.push(part);
    } else if ('text' in part) texts.push(part.text);
    else urls.push(typeof part.image_url === 'string' ? part.image_url : part.image_url.url);
  }
  return { text: texts.join('\n').trim(), urls };
}

/** errand's summary is a few short notes. A memory that needs more goes whole into a file as well. */
function convertMemory(
  id: string,
  memory: z.infer<typeof Memory> | undefined,
  report: Report,
): Omit<Conversation, 'messages'> {
  const files = new Map<string, Uint8Array>();
  if (!memory?.abstracts && !memory?.keywords) return { summary: undefined, files };
  const texts = [memory.keywords && `Keywords: ${memory.keywords}`, memory.abstracts];
  const decisions = texts.flatMap(splitIntoNotes);
  if (decisions.length > MAX_NOTES) {
    decisions.splice(MAX_NOTES - 1, Infinity, `The rest of these notes is in ${MEMORY_FILE}.`);
    files.set(MEMORY_FILE, Buffer.from(`${texts.join('\n\n').trim()}\n`));
    const why = `it is too long for a summary, so all of it is in that session's ${MEMORY_FILE}`;
    report.leaveOut(`The end of the memory of ${id}`, why);
  }
  const made = memory.created_at ? new Date(memory.created_at * 1000) : new Date(0);
  return { summary: { ...emptySummary(), decisions, created_at: made.toISOString() }, files };
}

/** Cuts after a sentence where it can, and else after a word. It stops at one note too many. */
function splitIntoNotes(text: string): string[] {
  const notes: string[] = [];
  let rest = text.replace(/\s+/g, ' ');
  while (rest && notes.length <= MAX_NOTES) {
    const most = rest.slice(0, NOTE_CHARS).replace(/[\uD800-\uDBFF]$/, '');
    const cut = /^.{120,}(?:[.!?] |[。！？])/.exec(most) ?? /^.{120,}[ ，]/.exec(most);
    const note = rest.length > NOTE_CHARS ? (cut?.[0] ?? most) : rest;
    notes.push(note.trim());
    rest = rest.slice(note.length).trimStart();
  }
  return notes;
}
