// A conversation is a session, and its id is the session's name.
import { hash } from 'node:crypto';
import { z } from 'zod';
import { randomId } from '#base';
import { hasCode, Refusal, type Session, SessionName } from '#protocol';
import { readIdempotencyKey } from '../door/http.js';
import type { Door } from '../door/index.js';
import { ifMissing } from './errors.js';
import { sendJson, toSeconds } from './http.js';

const ID_CHARS = 24;

const NewConversation = z.object({
  items: z
    .array(z.unknown())
    .max(0, "must be empty. Put them in the first response's input")
    .nullish(),
});

export function noConversation(): Refusal {
  return new Refusal('not_found', 'There is no such conversation.', 'conversation');
}

function toConversation({ name, created_at }: Session): object {
  return { id: name, object: 'conversation', created_at: toSeconds(created_at), metadata: {} };
}

function parseName(id: string): string {
  if (!SessionName.safeParse(id).success) throw noConversation();
  return id;
}

/** `POST /conversations`. */
export async function createConversation(door: Door): Promise<void> {
  const { sessions } = door.errand;
  await door.readJson(NewConversation);
  const key = readIdempotencyKey(door.request);
  const name = `conv_${key ? hash('sha256', key).slice(0, ID_CHARS) : randomId(ID_CHARS)}`;
  const session = await sessions.create({ name }).catch((error: unknown) => {
    if (hasCode(error, 'conflict')) return sessions.get(name);
    throw error;
  });
  sendJson(door.response, toConversation(session));
}

/** `GET /conversations/{id}`. */
export async function getConversation({ errand, response }: Door, id: string): Promise<void> {
  const session = await errand.sessions.get(parseName(id)).catch(ifMissing(noConversation()));
  sendJson(response, toConversation(session));
}

/** `DELETE /conversations/{id}`. */
export async function deleteConversation({ errand, response }: Door, id: string): Promise<void> {
  await errand.sessions.delete(parseName(id)).catch(ifMissing(noConversation()));
  sendJson(response, { id, object: 'conversation.deleted', deleted: true });
}
