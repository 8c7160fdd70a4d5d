import type { Errand, NewJob, TranscribeFile } from '#protocol';
import type { Lease, Save } from './journal.js';
import type { Sender } from './sender.js';
import type { Transport } from './transport.js';

export type ChannelErrand = Pick<Errand, 'jobs' | 'files'> & {
  sessions: Pick<Errand['sessions'], 'create'> & {
    /** It erases nothing once `holder` has lost the lease. */
    clear(name: string, options: Pick<Lease, 'holder'>): Promise<unknown>;
  };
  transcribe: TranscribeFile;
};

/** What the process that runs a channel hands it. */
export interface ChannelHost {
  name: string;
  /** Senders' ids. `*` is anyone, and `owner` the transport's. */
  allow: string[];
  terms: Pick<NewJob, 'agent' | 'model' | 'think'>;
  transport: Transport;
  lease: Lease;
  /** As the channel's key stands now. It refuses with `unauthorized` once that is gone. */
  errand: () => Promise<ChannelErrand>;
  /** Counts a message against the key's rate, and refuses one that is over it. */
  countRequest: () => Promise<void>;
  /** Is told after each poll why it failed, or undefined. */
  onPoll: (problem: string | undefined) => void;
  warn: (message: string) => void;
}

/** A channel for as long as this process holds its lease. */
export interface Channel extends ChannelHost {
  save: Save;
  sender: Sender;
  signal: AbortSignal;
}

export function isAllowed({ allow, transport }: ChannelHost, sender: string): boolean {
  return allow.some((id) => id === '*' || sender === (id === 'owner' ? transport.owner : id));
}
