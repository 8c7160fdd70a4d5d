export interface Mail {
  /** In the order to show them, without the empty ones. */
  headers: [name: string, value: string][];
  body: { kind: 'text' | 'HTML' | 'RTF' | 'empty'; text: string };
  attachments: Attachment[];
}

export interface Attachment {
  /** As the sender wrote it. */
  name: string;
  size: number;
  type: string | undefined;
  inline: boolean;
  /** The attachment is itself a message. */
  message?: Mail;
  /** Only when asked for. */
  content?: Uint8Array;
}

/** Whose bytes the parser sends: those of one attachment, counted from 1, or of all or none. */
export type Wanted = number | 'all' | 'none';

export type ParserReply = { mail: Mail } | { problem: string };

export const MAX_MAIL_BYTES = 100 * 1024 * 1024;
