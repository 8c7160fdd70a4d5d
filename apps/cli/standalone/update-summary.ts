import { messageOf } from '#base';
import type { Conversation } from './conversation.js';

const DISTILL_SECONDS = 60;

/** Gives what went wrong, if anything did. */
export async function updateSummary(
  conversation: Conversation,
  signal: AbortSignal,
): Promise<string | undefined> {
  if (signal.aborted) return undefined;
  const late = AbortSignal.timeout(DISTILL_SECONDS * 1000);
  try {
    await conversation.distill(AbortSignal.any([signal, late]));
    return undefined;
  } catch (error) {
    const why = late.aborted ? 'timed out' : messageOf(error);
    return `Session summary not updated (${why}); the previous one is kept.`;
  }
}
