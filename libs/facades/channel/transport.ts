// What a messaging service has to offer, so that a channel can run on it.
import { z } from 'zod';
import { errorMessage } from '#base';
import type { RichText } from './markup.js';

export const Attachment = z.object({
  kind: z.enum(['picture', 'voice', 'file']),
  name: z.string(),
  /** Where the transport finds its bytes, and the key that decrypts them. */
  source: z.string(),
  secret: z.string().optional(),
});
export type Attachment = z.infer<typeof Attachment>;

export const Decision = z.enum(['allow', 'allow_always', 'reject']);
export type Decision = z.infer<typeof Decision>;

export const Address = z.object({
  chat: z.string(),
  /** What the service wants back with a reply. The latest one counts. */
  context: z.string().optional(),
});
export type Address = z.infer<typeof Address>;

/** A message, or the press of a button. It is stored until it has been acted on. */
export const Incoming = Address.extend({
  /** The same whenever the service repeats it. */
  id: z.string(),
  sender: z.string(),
  /** In milliseconds, by the service's clock. */
  sentAt: z.number(),
  text: z.string(),
  /** The text of the message that it replies to. */
  quote: z.string().optional(),
  attachments: z.array(Attachment),
  /** An answer to an approval. `post` is the message whose button was pressed. */
  choice: z
    .object({ action: z.string(), decision: Decision, post: z.number().optional() })
    .optional(),
});
export type Incoming = z.infer<typeof Incoming>;

/** One message to a chat. A text with an `action` asks for that approval. */
export type Post =
  | (RichText & { kind: 'text'; action?: string })
  | { kind: 'picture' | 'file'; name: string; bytes: Uint8Array };

export interface Batch {
  messages: Incoming[];
  /** Polling with it tells the service that these messages are safe. */
  cursor: string;
}

export interface Transport {
  /** The bot's id. A cursor is of no use to another bot. */
  account: string;
  /** The id that `owner` stands for in the list of senders. */
  owner?: string;
  maxChars: number;
  /** The seconds between two sends to this chat, and between any two. */
  gaps(chat: string): { inChat: number; overall: number };
  /** Asks the service whether it accepts the bot, and gives words that name it. */
  identify(signal: AbortSignal): Promise<string>;
  /** Waits for messages. The first cursor is empty. */
  poll(cursor: string, signal: AbortSignal): Promise<Batch>;
  download(attachment: Attachment, signal: AbortSignal): AsyncIterable<Uint8Array>;
  send(to: Address, post: Post, signal: AbortSignal): Promise<void>;
  /** The sign lasts about five seconds. */
  showTyping(to: Address, isTyping: boolean, signal: AbortSignal): Promise<void>;
  /** Only a service with buttons has this. An accepted press takes the buttons away. */
  acknowledge?(press: Incoming, isAccepted: boolean, signal: AbortSignal): Promise<void>;
}

export interface FetchInit {
  method?: string;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  signal: AbortSignal;
}

export type Fetch = (url: string, init: FetchInit) => Promise<Response>;

interface RetryTerms {
  /** Trying again cannot help. */
  isFinal?: boolean;
  retryAfterSeconds?: number;
  /** It may or may not pass, so it is worth only this much waiting. */
  patienceSeconds?: number;
}

/** A call to the service has failed. The message holds no token, so it may be logged and shown. */
export class TransportError extends Error {
  constructor(
    message: string,
    readonly terms: RetryTerms = {},
  ) {
    super(message);
  }
}

/** `fetch` says only that it has failed, and keeps the reason in `cause`. */
export function describeCause(error: unknown): string {
  return errorMessage(error instanceof Error && error.cause ? error.cause : error);
}

export function maskToken(text: string, token: string | undefined): string {
  return token ? text.replaceAll(token, '[token]') : text;
}

/** The bytes of a file that the service keeps. */
export async function* readDownload(response: Response): AsyncGenerator<Uint8Array> {
  const { ok, status, body } = response;
  if (ok) return yield* body ?? [];
  await body?.cancel();
  throw new TransportError(`The download got HTTP ${status}.`, {
    isFinal: status < 500 && status !== 429,
  });
}
