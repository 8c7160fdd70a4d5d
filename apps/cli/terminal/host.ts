import type { Errand, Item, NewJob, Usage } from '#protocol';
import type { ApprovalOptions } from './approval.js';

/** What differs between a conversation in a folder and one on a service. */
export interface TerminalHost {
  errand: Errand;
  /** The fields of every job, but for its session and its model. */
  jobFields: Partial<NewJob>;
  approvals: ApprovalOptions;
  /** The session that every conversation has. With none, a conversation's first job makes one. */
  ownSession?: string;
  /** For the greeting: where the work is done. */
  place: string;
  /** For the greeting: where a session's conversation is kept. */
  describeSession: (session: string) => string;
  /** The model of a job that names none, in words. */
  describeModel: (signal: AbortSignal) => Promise<string>;
  /** Makes way for a new conversation. Gives the flag that leads back to the old one, if there is one. */
  setAside: (session: string | undefined) => Promise<string | undefined>;
  /** Gives what went wrong, if anything did. */
  updateSummary?: (signal: AbortSignal) => Promise<string | undefined>;
}

/** What the turns and the commands of a conversation share and change. */
export interface Conversation {
  readonly host: TerminalHost;
  session: string | undefined;
  /** From `--model` or `/model`. */
  model: string | undefined;
  /** The jobs that have ended since errand started, or since `/new`. */
  turns: { usage: Usage; lastReply?: Pick<Reply, 'usage' | 'contextTokens'> }[];
}

type Reply = Extract<Item, { type: 'reply' }>;
