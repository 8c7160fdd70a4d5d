// Follows a job from its first event, and sends the chat whatever of it has not been sent yet.
import { pause, stringifyJson, unlessAborted, withTimeout } from '#base';
import { type ChildAction, followJob, ignoreNotFound, type Item, type Job } from '#protocol';
import type { Channel, ChannelErrand } from './host.js';
import type { ChatRecord, OwedAnswer } from './journal.js';
import { findPictures } from './pictures.js';
import { answerPosts, noticePost, questionPosts } from './posts.js';
import { NOTICES } from './texts.js';
import type { Post } from './transport.js';

const TYPING_SECONDS = 4.5;
const MAX_PICTURES = 10;
const MAX_PICTURE_BYTES = 50 * 2 ** 20;

export class Answer {
  /** The latest reply, while no call has followed it. */
  private reply = '';
  private reasoning = '';
  private step = 0;

  constructor(
    private readonly channel: Channel,
    private readonly errand: ChannelErrand,
    private readonly record: ChatRecord,
    private readonly owed: OwedAnswer,
  ) {}

  async deliver(): Promise<void> {
    const typing = new AbortController();
    void this.keepTyping(typing.signal);
    const { job } = await followJob(this.errand.jobs, this.owed.job, {
      signal: this.channel.signal,
      onItem: (item) => this.take(item),
      ask: (action, _call, settled) => this.ask(action, settled),
    }).finally(() => typing.abort());
    await this.sendOutcome(job);
    if (job.status !== 'cancelled') await this.sendPictures(job);
  }

  private async take(item: Item): Promise<void> {
    const { terms, transport } = this.channel;
    if (item.type === 'step') [this.step, this.reasoning] = [item.step, ''];
    else if (item.type === 'retraction') this.reasoning = '';
    else if (item.type === 'reply') this.reply = item.text;
    else if (item.type === 'call') this.reply = '';
    else if (item.type === 'reasoning') {
      if (terms.think && this.reasoning.length < transport.maxChars) this.reasoning += item.text;
    } else if (item.type === 'settled') {
      if (this.record.question?.action === item.actionId) this.record.question = undefined;
    } else if (item.type === 'delivery' && this.reply) {
      // This would have been the job's answer, had no message come in the meantime.
      await this.sendReply(`step ${this.step}`, this.reply);
      this.reply = '';
    }
  }

  /** The answer comes as a message. Until then this waits, so that one question is open at a time. */
  private async ask(action: ChildAction, settled: AbortSignal): Promise<undefined> {
    if (action.type !== 'approval') return undefined;
    for (const [index, post] of questionPosts(action, this.channel.transport).entries())
      await this.send(`${action.id} ${index}`, post, settled);
    return unlessAborted(new Promise<never>(() => undefined), settled);
  }

  private async sendOutcome({
    status,
    output,
    result,
    error,
    unread_messages,
  }: Job): Promise<void> {
    if (status === 'cancelled') return this.sendNotice('end', NOTICES.stopped);
    const text = output?.trim() || (result === null ? '' : stringifyJson(result));
    if (text) await this.sendReply('answer', text);
    else if (!error) await this.sendNotice('end', NOTICES.done);
    if (error) await this.sendNotice('end', NOTICES.failed(error.message));
    if (unread_messages.length > 0) await this.sendNotice('unread', NOTICES.unread);
  }

  private async sendReply(id: string, markdown: string): Promise<void> {
    if (this.reasoning.trim()) await this.sendNotice(`${id} reasoning`, `💭 ${this.reasoning}`);
    for (const [index, post] of answerPosts(markdown, this.channel.transport).entries())
      await this.send(`${id} ${index}`, post);
  }

  private async sendPictures(job: Job): Promise<void> {
    const { files } = this.errand;
    const { signal } = this.channel;
    const pictures = await findPictures(files, job, signal);
    for (const { path, size } of pictures.slice(0, MAX_PICTURES)) {
      const id = `picture ${path}`;
      const name = path.slice(path.lastIndexOf('/') + 1);
      const bytes = size > MAX_PICTURE_BYTES ? undefined : await this.readFile(job.session, path);
      if (bytes) await this.send(id, { kind: 'picture', name, bytes });
      else await this.sendNotice(id, NOTICES.unsent(name));
    }
    const left = pictures.length - MAX_PICTURES;
    if (left > 0) await this.sendNotice('pictures', NOTICES.morePictures(left));
  }

  /** The chat's next job may have removed it. */
  private readFile(session: string, path: string): Promise<Uint8Array | undefined> {
    return this.errand.files.read(session, path).catch(ignoreNotFound);
  }

  private sendNotice(id: string, text: string): Promise<void> {
    return this.send(id, noticePost(text, this.channel.transport));
  }

  /** `id` names the post among those of the job. */
  private async send(id: string, post: Post, signal?: AbortSignal): Promise<void> {
    const { sender, save, transport } = this.channel;
    const { sent } = this.owed;
    if (sent.includes(id)) return;
    const note = (): Promise<void> => {
      sent.push(id);
      // In the same write, or a crash would leave a question in the chat that takes no typed answer.
      if (post.kind === 'text' && post.action && !signal?.aborted)
        this.record.question = { action: post.action, askedAt: Date.now() };
      return save([this.record]);
    };
    if (await sender.deliver(this.record, post, note, signal)) return;
    const apology = NOTICES.unsent(post.kind === 'text' ? 'a message' : post.name);
    await sender.deliver(this.record, noticePost(apology, transport), note, signal);
  }

  private async keepTyping(signal: AbortSignal): Promise<void> {
    let isShown = false;
    const show = async (isTyping: boolean): Promise<void> => {
      if (!isTyping && !isShown) return;
      isShown = isTyping;
      await withTimeout(this.channel.signal, TYPING_SECONDS * 1000, (limit) =>
        this.channel.transport.showTyping(this.record, isTyping, limit),
      ).catch(() => undefined);
    };
    while (!signal.aborted) {
      await show(!this.record.question);
      await pause(TYPING_SECONDS, signal).catch(() => undefined);
    }
    await show(false);
  }
}
