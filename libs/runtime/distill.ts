import { randomUUID } from 'node:crypto';
import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { closeUnfinishedJobs, type Gate, type Message, summarise } from '#agent';
import { withTimeout } from '#base';
import { removeTree } from '#base/disk';
import { type MemoryFolder, readFolder, saveSummary, readTurns } from '#memory';
import type { Usage } from '#protocol';
import type { Services } from './services.js';

const STAGING = 'distill';
const MIN_MESSAGES = 4;
const MAX_MESSAGES = 2000;
const SECONDS = 600;
/** The notes may take a token in ten of the window, at three bytes each. */
const BYTES_PER_WINDOW_TOKEN = 0.3;

interface DistillOptions {
  /** The session's API key. A local folder has none. */
  key?: string;
  gate?: Gate;
  folders: { memory: string; staging: string };
  /** Somebody asked for a summary, so a short conversation gets one too. */
  forced: boolean;
  onUsage: (model: string, usage: Usage) => void;
  signal: AbortSignal;
}

/** Brings summary.json up to the end of the conversation. It gives false if there was nothing to do. */
export async function distill(
  { models, router }: Pick<Services, 'models' | 'router'>,
  { key = '', gate, folders, forced, onUsage, signal: stopped }: DistillOptions,
): Promise<boolean> {
  const staging = await takeOverStaging(join(folders.staging, STAGING));
  const update = async (signal: AbortSignal): Promise<boolean> => {
    const folder = await readFolder(folders.memory);
    const messages = await readUnsummarised(folder);
    if (messages.length === 0 || (!forced && folder.total < MIN_MESSAGES)) return false;
    const model =
      folder.position.model ??
      (await router({ prompt: '', explicitModel: undefined, history: [], gate }, signal)).model;
    const window = await models().findWindow(model, signal);
    const maxBytes = window * BYTES_PER_WINDOW_TOKEN;
    const summary = await summarise(
      models().as(key, gate),
      { model, previous: folder.summary, messages, window, maxBytes },
      { signal, onUsage: (usage) => onUsage(model, usage) },
    );
    if (summary) await saveSummary(folder, summary, staging);
    return summary !== undefined;
  };
  return withTimeout(stopped, SECONDS * 1000, update).finally(() => removeTree(staging));
}

/** A distillation in progress can save nothing after this. */
export function stopDistillation(staging: string): Promise<void> {
  return removeTree(join(staging, STAGING));
}

/**
 * Makes a staging folder and removes all others. A distillation that began earlier has read fewer
 * messages, and without its staging folder it cannot overwrite this one's summary.
 */
async function takeOverStaging(parent: string): Promise<string> {
  const own = randomUUID();
  await mkdir(join(parent, own), { recursive: true });
  const others = (await readdir(parent)).filter((name) => name !== own);
  await Promise.all(others.map((name) => removeTree(join(parent, name))));
  return join(parent, own);
}

async function readUnsummarised(folder: MemoryFolder): Promise<Message[]> {
  const covers = folder.summary?.covers ?? 0;
  let found: Message[] = [];
  for await (const { first, messages } of readTurns(folder)) {
    found = [...messages.slice(Math.max(0, covers - first)), ...found];
    if (first <= covers || found.length >= MAX_MESSAGES) break;
  }
  return closeUnfinishedJobs(found);
}
