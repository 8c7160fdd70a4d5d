import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Message } from '#agent';
import { replaceFiles, unlessMissing } from '#disk';
import { formatEntries, parseEntries, toMessages } from './conversation.js';
import { FORMAT, parseState, type State } from './state.js';

const CONVERSATION = 'conversation.json';
const STATE = 'state.json';

interface Stored {
  state: State | undefined;
  file: Buffer | undefined;
  entries: unknown[];
  damaged: boolean;
}

async function readFolder(folder: string): Promise<Stored> {
  const [state, file] = await Promise.all([
    unlessMissing(readFile(join(folder, STATE))),
    unlessMissing(readFile(join(folder, CONVERSATION))),
  ]);
  const entries = file ? parseEntries(file) : [];
  return { state: state && parseState(state), file, entries: entries ?? [], damaged: !entries };
}

/** A damaged conversation loads as empty. The next commit keeps it as conversation.json.bad. */
export async function loadConversation(
  folder: string,
): Promise<{ messages: Message[]; damaged: boolean }> {
  const { entries, damaged } = await readFolder(folder);
  return { messages: toMessages(entries), damaged };
}

/**
 * Adds one job's messages, once, however often it is called and wherever a call was cut short.
 * state.json goes first and names the conversation to come, so a repeat can tell whether it came.
 */
export async function commitTurn(
  folder: string,
  turn: { job: string; messages: Message[] },
  staging: string,
): Promise<void> {
  const { state, file, entries, damaged } = await readFolder(folder);
  const isRepeat = state?.last_job === turn.job;
  if (isRepeat && file && sha256(file) === state.conversation_sha256) return;

  const conversation = formatEntries([...entries, ...turn.messages]);
  const next: State = {
    format: FORMAT,
    turns: (state?.turns ?? 0) + (isRepeat ? 0 : 1),
    last_job: turn.job,
    conversation_sha256: sha256(conversation),
  };
  const historyName = `${String(next.turns).padStart(6, '0')}-${turn.job}.json`;
  await replaceFiles(
    [
      ...(damaged && file ? [{ path: join(folder, `${CONVERSATION}.bad`), content: file }] : []),
      { path: join(folder, 'history', historyName), content: `${JSON.stringify(turn)}\n` },
      { path: join(folder, STATE), content: `${JSON.stringify(next, null, 2)}\n` },
      { path: join(folder, CONVERSATION), content: conversation },
    ],
    staging,
  );
}

function sha256(content: string | Buffer): string {
  return createHash('sha256').update(content).digest('hex');
}
