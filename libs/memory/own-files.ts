// A memory folder that a user names, as with `--mem .`, can hold the user's files under errand's names.
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { unlessMissing } from '#base/disk';
import { readMemoryFile } from './files.js';
import { readFolder } from './folder.js';
import { isMessagesFile, readTurn } from './messages.js';

/** The lenient reading of a summary would take any object for one. */
const AnySummary = z.object({ decisions: z.array(z.unknown()) });

/**
 * The files whose content shows them to be a memory's. A damaged file or a `.bad` copy may be the
 * user's. Taken away in this order, they leave a folder that opens, and a repeat finds the rest.
 */
export async function listOwnFiles(path: string): Promise<string[]> {
  const { files, messages, recent, lessons } = await readFolder(path);
  const isOwn = {
    'conversation.json': messages.length > 0,
    'state.json': files.state.value !== undefined,
    'summary.json': (await readMemoryFile(path, 'summary.json', AnySummary)).value !== undefined,
    'exact.json': recent.length > 0,
    'semantic.json': lessons.length > 0,
  };
  const history: string[] = [];
  const images = new Set<string>();
  for (const name of await listMessagesFiles(path, 'history')) {
    const turn = await readTurn(path, Number(name.replace(/\D/g, '')));
    if (turn) history.push(name);
    for (const message of turn?.messages ?? []) {
      if (message.role !== 'assistant') for (const image of message.images ?? []) images.add(image);
    }
  }
  return [
    ...Object.entries(isOwn).flatMap(([name, own]) => (own ? name : [])),
    ...(await listMessagesFiles(path, 'images')).filter((name) => images.has(name)),
    ...history,
  ];
}

/** The files of `history` or `images` that have a name such as errand gives. */
export async function listMessagesFiles(path: string, inner: string): Promise<string[]> {
  const names = (await unlessMissing(readdir(join(path, inner)))) ?? [];
  return names.map((name) => `${inner}/${name}`).filter(isMessagesFile);
}
