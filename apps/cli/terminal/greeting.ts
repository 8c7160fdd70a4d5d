import { countOf, oneLine } from '#base';
import { hasCode, type SessionMessage } from '#protocol';
import { version } from '../version.js';
import type { Conversation } from './host.js';
import { note } from './output.js';

/** A model server that is down must not keep the prompt away. */
const MODEL_MS = 2000;
const RECALLED_MESSAGES = 100;
const RECALLED_CHARS = 60;

export async function greet(conversation: Conversation): Promise<void> {
  const { host, session } = conversation;
  const [model, messages] = await Promise.all([
    conversation.model ??
      host.describeModel(AbortSignal.timeout(MODEL_MS)).catch(() => 'not known yet'),
    readLatest(conversation),
  ]);
  note(`errand ${version}`);
  note(`Model: ${model}`);
  note(host.place);
  if (session !== undefined && messages[0]) {
    const length = countOf(Number(messages[0].id.replace('msg_', '')), 'message');
    note(`Going on from ${length} in ${host.describeSession(session)}. /new begins anew.`);
    const request = messages.find(({ role }) => role === 'user');
    if (request) note(`Last request: ${oneLine(request.text, RECALLED_CHARS)}`);
  }
  note('Type a request, or /help. Ctrl-C cancels a turn, and Ctrl-D leaves.');
}

/** Newest first. */
async function readLatest({ host, session }: Conversation): Promise<SessionMessage[]> {
  const messages: SessionMessage[] = [];
  if (session === undefined) return messages;
  try {
    const latest = host.errand.sessions.messages(session, { limit: RECALLED_MESSAGES });
    for await (const message of latest) messages.push(message);
  } catch (error) {
    if (!hasCode(error, 'not_found')) throw error;
  }
  return messages;
}
