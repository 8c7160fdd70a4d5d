import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { type NewFile, unlessMissing } from '#base/disk';
import { StoredMessage } from './conversation.js';
import { readMemoryFile } from './files.js';

const Turn = z.object({
  /** Null for messages that another program wrote. */
  job: z.string().nullable(),
  /** The number of its first message. */
  first: z.int(),
  messages: z.array(StoredMessage),
});
export type Turn = z.infer<typeof Turn>;

const nameOf = (number: number): string => `history/${String(number).padStart(6, '0')}.json`;

export function turnFile(folder: string, number: number, turn: Turn): NewFile {
  return { path: join(folder, nameOf(number)), content: `${JSON.stringify(turn)}\n` };
}

/** Undefined if the file is gone or damaged. */
export async function readTurn(folder: string, number: number): Promise<Turn | undefined> {
  return (await readMemoryFile(folder, nameOf(number), Turn)).value;
}

/** How far history/ goes, for a folder that has lost its state.json. */
export async function measureHistory(folder: string): Promise<{ turns: number; messages: number }> {
  const names = (await unlessMissing(readdir(join(folder, 'history')))) ?? [];
  const turns = names.reduce((most, name) => Math.max(most, Number.parseInt(name, 10) || 0), 0);
  const last = await readTurn(folder, turns);
  return { turns, messages: last ? last.first + last.messages.length : 0 };
}
