// Polls a service, and stores each message before the service is told that it has arrived.
import { setMaxListeners } from 'node:events';
import { errorMessage, onAbort, pause, withTimeout } from '#base';
import { Chat } from './chat.js';
import { type Channel, type ChannelHost, isAllowed } from './host.js';
import { bindAnswer } from './inbox.js';
import {
  type ChatRecord,
  countWork,
  newChatRecord,
  openJournal,
  type Position,
  readJournal,
} from './journal.js';
import { noticePost } from './posts.js';
import { secondsToWait } from './retry.js';
import { Sender } from './sender.js';
import { NOTICES } from './texts.js';
import type { Batch, Incoming } from './transport.js';

const MAX_BUSY_CHATS = 1000;
const MAX_WORK_IN_A_CHAT = 200;
const REMEMBERED_MESSAGES = 200;
/** The services hold a poll for about half a minute. */
const POLL_MS = 90_000;
const MIN_EMPTY_POLL_SECONDS = 1;
const ACKNOWLEDGE_MS = 10_000;
/** Each sender who is turned away is told once in such a time, and so many of them at most. */
const TURNED_AWAY = { everyMs: 600_000, senders: 100 };

/** Runs a channel until the signal. It rejects if it loses its lease or its key. */
export async function runChannel(host: ChannelHost, stop: AbortSignal): Promise<void> {
  const running = new AbortController();
  const { signal } = running;
  setMaxListeners(0, signal);
  const fail = (error: unknown): void => running.abort(error);
  const unlink = onAbort(stop, () => fail(stop.reason));
  const save = openJournal(host.lease, fail);
  const sender = new Sender(host, save, signal);
  const poller = new Poller({ ...host, save, sender, signal }, fail);
  await poller.run().catch(fail);
  unlink();
  await Promise.all([poller.finish(), sender.finish()]);
  if (!stop.aborted) throw signal.reason;
}

class Poller {
  private readonly chats = new Map<string, Chat>();
  private turnedAway = { since: 0, senders: new Set<string>() };

  constructor(
    private readonly channel: Channel,
    private readonly onFailure: (error: unknown) => void,
  ) {}

  async run(): Promise<never> {
    const { lease, transport, signal } = this.channel;
    const stored = await readJournal(lease, transport.account);
    for (const record of stored.chats) this.openChat(record).wake();
    for (let { position } = stored; ;) {
      const earliestNext = Date.now() + MIN_EMPTY_POLL_SECONDS * 1000;
      const { messages, cursor } = await this.poll(position.cursor);
      const fresh = new Map(messages.map((message) => [message.id, message]));
      for (const id of position.seen) fresh.delete(id);
      const seen = [...position.seen, ...fresh.keys()].slice(-REMEMBERED_MESSAGES);
      position = { ...position, cursor, seen };
      await this.store([...fresh.values()], position);
      if (fresh.size === 0) await pause(Math.max(0, earliestNext - Date.now()) / 1000, signal);
    }
  }

  async finish(): Promise<void> {
    await Promise.all([...this.chats.values()].map((chat) => chat.finish()));
  }

  /** Gives the next batch for which there is room. Until then the service keeps the messages. */
  private async poll(cursor: string): Promise<Batch> {
    const { transport, lease, save, onPoll, signal } = this.channel;
    for (let failures = 0; ; failures++) {
      try {
        signal.throwIfAborted();
        const batch = await withTimeout(signal, POLL_MS, (limit) => transport.poll(cursor, limit));
        const { messages } = batch;
        if (messages.length > 0) await lease.requireRoom(JSON.stringify(messages).length);
        onPoll(undefined);
        return batch;
      } catch (error) {
        // Telegram ends a poll when another begins, which may be that of the next holder.
        await save();
        signal.throwIfAborted();
        onPoll(errorMessage(error));
        await pause(secondsToWait(error, failures), signal);
        await save();
      }
    }
  }

  private async store(messages: Incoming[], position: Position): Promise<void> {
    const changed = new Set<Chat>();
    const refused = new Map<Incoming, string>();
    for (const message of messages) {
      const isServed = isAllowed(this.channel, message.sender);
      const chat = isServed ? this.findRoom(message.chat) : undefined;
      if (!chat) {
        refused.set(message, isServed ? NOTICES.overloaded : NOTICES.stranger(message.sender));
        continue;
      }
      const { record } = chat;
      record.context = message.context ?? record.context;
      record.inbox.push(bindAnswer(message, record));
      changed.add(chat);
    }
    await this.channel.save(
      [...changed].map(({ record }) => record),
      position,
    );
    for (const chat of changed) chat.wake();
    for (const [message, text] of refused) this.turnAway(message, text);
    for (const press of messages.filter(({ choice }) => choice))
      this.acknowledge(press, !refused.has(press));
  }

  private findRoom(id: string): Chat | undefined {
    const chat = this.chats.get(id);
    if (chat) return countWork(chat.record) < MAX_WORK_IN_A_CHAT ? chat : undefined;
    return this.chats.size < MAX_BUSY_CHATS ? this.openChat(newChatRecord(id)) : undefined;
  }

  private openChat(record: ChatRecord): Chat {
    const onIdle = (): void => {
      if (this.chats.get(record.chat) === chat) this.chats.delete(record.chat);
    };
    const chat = new Chat(this.channel, record, { onIdle, onFailure: this.onFailure });
    this.chats.set(record.chat, chat);
    return chat;
  }

  /** Nothing is stored for it and it is tried once, so that a stranger costs next to nothing. */
  private turnAway(message: Incoming, text: string): void {
    if (Date.now() - this.turnedAway.since > TURNED_AWAY.everyMs)
      this.turnedAway = { since: Date.now(), senders: new Set() };
    const { senders } = this.turnedAway;
    if (senders.has(message.sender) || senders.size >= TURNED_AWAY.senders) return;
    senders.add(message.sender);
    const { sender, transport } = this.channel;
    sender.sendOnce(message, noticePost(text, transport)).catch(() => undefined);
  }

  private acknowledge(press: Incoming, isAccepted: boolean): void {
    const { transport, signal } = this.channel;
    withTimeout(signal, ACKNOWLEDGE_MS, async (limit) =>
      transport.acknowledge?.(press, isAccepted, limit),
    ).catch(() => undefined);
  }
}
