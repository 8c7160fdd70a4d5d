import { createHash } from 'node:crypto';
import { z } from 'zod';
import { oneLine } from '#base';
import { MAX_TITLE_CHARS, SessionName, type SessionRequest } from '#protocol';

/** A time in Unix seconds, or a channel's name, which may be in any script. */
export const SessionId = z.string().min(1).max(1000);

/** The routes and the import must agree on this, so that a channel finds its old session. */
export function toSessionName(id: string): string {
  if (SessionName.safeParse(id).success) return id;
  return `cpp-${createHash('sha256').update(id).digest('hex').slice(0, 16)}`;
}

/** The title makes it a conversation, which the routes and the console's chat both list. */
export function toSessionRequest(id: string): SessionRequest & { name: string } {
  const name = toSessionName(id);
  const title = /^\d{10}$/.test(id)
    ? `${new Date(Number(id) * 1000).toISOString().slice(0, 16).replace('T', ' ')} UTC`
    : oneLine(id.toWellFormed(), MAX_TITLE_CHARS - 1);
  return { name, title: title || name };
}
