// All that a channel must not forget. Whoever takes the channel over goes on from it.
import { z } from 'zod';
import { Address, Incoming } from './transport.js';

/** A durable place that only the holder of the channel's lease can write. */
export interface Lease {
  readonly holder: { name: string; owner: string };
  read(): Promise<Record<string, string>>;
  /** Makes all the changes or none. Null removes a field. Rejects once another holder has taken over. */
  write(changes: Record<string, string | null>): Promise<void>;
  /** Rejects if there is no room to store this much. */
  requireRoom(bytes: number): Promise<void>;
}

const POSITION = 'position';
const CHAT = 'chat:';

const Position = z.object({
  account: z.string(),
  cursor: z.string(),
  /** The ids of the latest messages, because a service may repeat one after its cursor. */
  seen: z.array(z.string()),
});
export type Position = z.infer<typeof Position>;

/** A job whose answer has not all been sent. `sent` names the posts that have. */
const OwedAnswer = z.object({ job: z.string(), sent: z.array(z.string()) });
export type OwedAnswer = z.infer<typeof OwedAnswer>;

const ChatRecord = Address.extend({
  inbox: z.array(Incoming).default(() => []),
  answers: z.array(OwedAnswer).default(() => []),
  /** The channel's own replies that have not been sent. */
  notices: z.array(z.string()).default(() => []),
  /** The approval that the chat is being asked for. */
  question: z.object({ action: z.string(), askedAt: z.number() }).optional(),
});
export type ChatRecord = z.infer<typeof ChatRecord>;

export function newChatRecord(chat: string): ChatRecord {
  return ChatRecord.parse({ chat });
}

export function countWork({ inbox, answers, notices }: ChatRecord): number {
  return inbox.length + answers.length + notices.length;
}

export async function readJournal(
  lease: Lease,
  account: string,
): Promise<{ position: Position; chats: ChatRecord[] }> {
  const fields = await lease.read();
  const stored = fields[POSITION] ? Position.parse(JSON.parse(fields[POSITION])) : undefined;
  return {
    position: stored?.account === account ? stored : { account, cursor: '', seen: [] },
    chats: Object.entries(fields)
      .filter(([field]) => field.startsWith(CHAT))
      .map(([, json]) => ChatRecord.parse(JSON.parse(json))),
  };
}

/** Stores records as they are at the call. With none, it only proves that the lease is still held. */
export type Save = (chats?: ChatRecord[], position?: Position) => Promise<void>;

/** Writes happen in order, and all fail after the first that does, since memory is then ahead. */
export function openJournal(lease: Lease, onFailure: (error: unknown) => void): Save {
  let last = Promise.resolve();
  return (chats = [], position) => {
    const changes: Record<string, string | null> = {};
    for (const record of chats)
      changes[CHAT + record.chat] = countWork(record) > 0 ? JSON.stringify(record) : null;
    if (position) changes[POSITION] = JSON.stringify(position);
    last = last.then(() => lease.write(changes));
    last.catch(onFailure);
    return last;
  };
}
