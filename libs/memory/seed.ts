import { join } from 'node:path';
import type { Message } from '#agent';
import { replaceFiles } from '#base/disk';
import type { HistoryTurn, Summary } from '#protocol';
import { replacing, toJson } from './files.js';
import { type MemoryFolder, readFolder } from './folder.js';
import { detachImages } from './messages.js';

/** Servers want the user to speak first, so a greeting of the assistant's would be left out. */
const OPENING: Message = { role: 'user', content: '(The conversation begins.)' };

/** Starts a new session's conversation with turns that took place elsewhere. It is safe to repeat. */
export async function seedConversation(
  path: string,
  history: HistoryTurn[] | undefined,
  staging: string,
): Promise<void> {
  if (!history?.length) return;
  const folder = await readFolder(path);
  if (folder.files.conversation.bytes) return;
  const messages = history.map(({ role, text: content }, at): Message => {
    const continues = role === 'user' && history[at - 1]?.role === 'user';
    return continues ? { role, content, mid_turn: true } : { role, content };
  });
  await seedMemory(folder, { messages }, staging);
}

/**
 * Fills an empty folder as another program would, so the next commit takes the messages in. The
 * conversation is written last, so a folder that has one has the rest.
 */
export async function seedMemory(
  { path, files }: MemoryFolder,
  { messages, summary }: { messages: Message[]; summary?: Summary },
  staging: string,
): Promise<void> {
  const images = new Map<string, Buffer>();
  const opening = messages[0]?.role === 'assistant' ? [OPENING] : [];
  const conversation = toJson([...opening, ...detachImages(messages, images)]);
  await replaceFiles(
    [
      ...[...images].map(([name, content]) => ({ path: join(path, name), content })),
      ...(summary ? replacing(files.summary, toJson(summary)) : []),
      ...replacing(files.conversation, conversation),
    ],
    staging,
  );
}
