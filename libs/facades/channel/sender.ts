import { errorMessage, pause, withTimeout } from '#base';
import type { ChannelHost } from './host.js';
import type { Save } from './journal.js';
import { mayPass, retry } from './retry.js';
import type { Address, Post } from './transport.js';

const SEND_MS = 120_000;
/** WeChat takes no reply from a day after a user's last message, until the user writes again. */
const PATIENCE_SECONDS = 3 * 86_400;

const ignore = (): void => undefined;

/** Sends posts at the pace that the service allows. */
export class Sender {
  /** For each chat, and for all, when the next send may start. */
  private readonly chatIsFree = new Map<string, Promise<void>>();
  private allAreFree = Promise.resolve();

  constructor(
    private readonly host: Pick<ChannelHost, 'transport' | 'warn'>,
    private readonly save: Save,
    private readonly stopped: AbortSignal,
  ) {}

  /**
   * Sends a post through any outage, and then lets `record` note that. Gives false for one that the
   * service will not take.
   */
  async deliver(
    to: Address,
    post: Post,
    record: () => Promise<void>,
    signal = this.stopped,
  ): Promise<boolean> {
    let hasWarned = false;
    try {
      await retry(PATIENCE_SECONDS, signal, () =>
        this.sendOnce(to, post, record, signal).catch((error: unknown) => {
          if (!hasWarned && !signal.aborted && mayPass(error))
            this.host.warn(`A message has to wait. ${errorMessage(error)}`);
          hasWarned = true;
          throw error;
        }),
      );
      return true;
    } catch (error) {
      signal.throwIfAborted();
      this.host.warn(`A message could not be sent. ${errorMessage(error)}`);
      return false;
    }
  }

  sendOnce(
    to: Address,
    post: Post,
    record?: () => Promise<void>,
    signal = this.stopped,
  ): Promise<void> {
    const { transport } = this.host;
    const { inChat, overall } = transport.gaps(to.chat);
    const sent = Promise.resolve(this.chatIsFree.get(to.chat)).then(async () => {
      const turn = this.allAreFree;
      this.allAreFree = turn.then(() => this.rest(overall));
      await turn;
      signal.throwIfAborted();
      // A holder that was frozen learns here that it has been replaced.
      await this.save();
      // A stop lets the send finish and be noted, or the next holder would send it again.
      await withTimeout(undefined, SEND_MS, (limit) => transport.send(to, post, limit));
      await record?.();
    });
    const isFree: Promise<void> = sent.catch(ignore).then(async () => {
      await this.rest(inChat);
      if (this.chatIsFree.get(to.chat) === isFree) this.chatIsFree.delete(to.chat);
    });
    this.chatIsFree.set(to.chat, isFree);
    return sent;
  }

  async finish(): Promise<void> {
    await Promise.all(this.chatIsFree.values());
  }

  private rest(seconds: number): Promise<void> {
    return pause(seconds, this.stopped).catch(ignore);
  }
}
