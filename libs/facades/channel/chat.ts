// Works off a chat's record. Its three lists go side by side, so that /stop never waits for a send.
import { endSentence, errorMessage } from '#base';
import { ErrandError, hasCode } from '#protocol';
import { Answer } from './answer.js';
import { type Channel, isAllowed } from './host.js';
import { actOn, type Effect } from './inbox.js';
import { type ChatRecord, countWork, type OwedAnswer } from './journal.js';
import { noticePost } from './posts.js';
import { retry } from './retry.js';
import { NOTICES } from './texts.js';
import { type Incoming, TransportError } from './transport.js';

/** How long a fault may hold up a chat. Waiting for Redis or a model does not count. */
const PATIENCE_SECONDS = 900;

interface ChatEvents {
  /** Nothing is left to do. */
  onIdle: () => void;
  onFailure: (error: unknown) => void;
}

export class Chat {
  private readonly working = new Map<unknown[], Promise<void>>();

  constructor(
    private readonly channel: Channel,
    readonly record: ChatRecord,
    private readonly events: ChatEvents,
  ) {}

  /** Starts on each list that has work. */
  wake(): void {
    const { inbox, answers, notices } = this.record;
    this.startOn(inbox, (message) => this.read(message));
    this.startOn(answers, (owed) => this.answer(owed));
    this.startOn(notices, (text) => this.tell(text));
    if (this.working.size === 0 && countWork(this.record) === 0) this.events.onIdle();
  }

  async finish(): Promise<void> {
    await Promise.all(this.working.values());
  }

  /** `work` takes its item off the list, in the same write that stores what came of it. */
  private startOn<T>(list: T[], work: (first: T) => Promise<void>): void {
    const [first] = list;
    if (first === undefined || this.working.has(list) || this.channel.signal.aborted) return;
    const done = work(first).catch(this.events.onFailure);
    this.working.set(
      list,
      done.then(() => {
        this.working.delete(list);
        this.wake();
      }),
    );
  }

  private async read(message: Incoming): Promise<void> {
    const { channel, record } = this;
    // The sender may have been taken off the list while the message waited.
    const { job, notice }: Effect = isAllowed(channel, message.sender)
      ? await retry(PATIENCE_SECONDS, channel.signal, () => actOn(channel, record, message)).catch(
          (error: unknown) => ({ notice: NOTICES.refused(this.explain(error)) }),
        )
      : {};
    record.inbox.shift();
    if (job) record.answers.push({ job, sent: [] });
    if (notice) record.notices.push(notice);
    await channel.save([record]);
  }

  private async answer(owed: OwedAnswer): Promise<void> {
    const { channel, record } = this;
    await retry(PATIENCE_SECONDS, channel.signal, async () =>
      new Answer(channel, await channel.errand(), record, owed).deliver(),
    ).catch((error: unknown) => {
      record.notices.push(`${NOTICES.lostAnswer(owed.job)} ${this.explain(error)}`);
    });
    record.answers.shift();
    record.question = undefined;
    await channel.save([record]);
  }

  private async tell(text: string): Promise<void> {
    const { channel, record } = this;
    const forget = (): Promise<void> => {
      record.notices.shift();
      return channel.save([record]);
    };
    const post = noticePost(text, channel.transport);
    if (!(await channel.sender.deliver(record, post, forget))) await forget();
  }

  /** Gives words for the chat. It throws an error that stops the channel, so that the work stays. */
  private explain(error: unknown): string {
    this.channel.signal.throwIfAborted();
    if (hasCode(error, 'unauthorized')) throw error;
    if (error instanceof ErrandError || error instanceof TransportError)
      return endSentence(error.message);
    this.channel.warn(errorMessage(error));
    return NOTICES.unexplained;
  }
}
