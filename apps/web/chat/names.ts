// How conversations are named.
import { randomId } from '#base';
import type { Session } from '#protocol';
import { isLocal, me } from '../lib/auth.js';

/** Starts the name of each session that the chat makes. */
export const NAME_PREFIX = 'chat-';

/** A local folder's own conversation, which the terminal shares. */
export const LOCAL_SESSION = 'local';

export function isFolderSession(name: string): boolean {
  return isLocal() && name === LOCAL_SESSION;
}

export function nameSession({ name, title }: Pick<Session, 'name' | 'title'>): string {
  if (!isFolderSession(name)) return title ?? name;
  return me().local?.folder.split(/[/\\]/).findLast(Boolean) ?? name;
}

export function newSessionName(): string {
  return NAME_PREFIX + randomId(10);
}
