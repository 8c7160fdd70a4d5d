// One session as the chat sees it: its turns, kept up to date, and what a person can do to it.
import { computed, signal } from '@preact/signals';
import { useEffect, useMemo } from 'preact/hooks';
import { oneLine } from '#base';
import {
  type Call,
  type FeedEvent,
  hasCode,
  ignoreNotFound,
  type Job,
  type JobChanges,
  type Jobs,
  type Session,
} from '#protocol';
import { client } from '../lib/api.js';
import { me } from '../lib/auth.js';
import { collect } from '../lib/load.js';
import { sendOnce } from '../lib/send-once.js';
import { followEvents, useFeed } from '../lib/streams.js';
import { readHistory } from './history.js';
import { isLive, isOpenReply, type Message, ProgressFold, readPrompt, type Turn } from './turn.js';

const TURNS_AT_ONCE = 10;
const TITLE_CHARS = 80;

/** What the menus say. An undefined field is left to the agent and the model. */
export interface Terms {
  agent: string | undefined;
  model: string | undefined;
  think: boolean | undefined;
}

/** A part of a conversation, as a tab of the lean layout is. */
export interface Excerpt {
  listJobs(): string[];
  addJob(id: string): void;
}

export class Conversation {
  /** Undefined until the first message makes it. */
  readonly session = signal<Session>();
  /** Oldest first. Undefined until they have been loaded. */
  readonly turns = signal<Turn[]>();
  readonly error = signal<unknown>();
  readonly hasEarlier = signal(false);
  /** The turn that is running, or next in line. */
  readonly live = computed(() => this.turns.value?.find(isLive));
  readonly isBusy = computed(() => this.live.value !== undefined);
  readonly isStreaming = computed(
    () => this.live.value?.progress?.blocks.some(isOpenReply) ?? false,
  );
  /** The latest call that the page has seen use a file. */
  readonly lastTouch = signal<Call>();
  readonly agent = computed(() => this.turns.value?.findLast(({ job }) => job)?.job?.agent);

  private opened = new AbortController();
  private history: AsyncGenerator<Turn, void> | undefined;
  private loading: Promise<void> = Promise.resolve();
  private followed: string | undefined;
  /** The last message, until errand has accepted it, and the job that it was meant to steer. */
  private unaccepted: { text: string; live: string | undefined } | undefined;

  constructor(
    readonly name: string,
    private readonly excerpt?: Excerpt,
  ) {}

  /** Reads the conversation afresh. */
  open(): void {
    this.close();
    this.opened = new AbortController();
    this.error.value = this.turns.value = this.history = this.followed = undefined;
    this.hasEarlier.value = false;
    this.loading = this.guard(async (stop) => {
      const session = await client.sessions.get(this.name, { signal: stop }).catch(ignoreNotFound);
      this.session.value = session;
      this.history = session && readHistory(client, session, stop);
      await this.readEarlier(stop);
    });
  }

  close(): void {
    this.opened.abort();
  }

  loadEarlier(): Promise<void> {
    return this.guard((stop) => this.readEarlier(stop));
  }

  /** Takes in the jobs that others start in the session, such as another tab or a schedule. */
  async notice(event: FeedEvent): Promise<void> {
    await this.loading;
    if (event.type === 'job') return this.admit(event.job);
    if (!this.session.peek()) return;
    await this.guard(async (stop) => {
      const filter = { session: this.name, limit: TURNS_AT_ONCE, signal: stop };
      const newest = this.turns.peek()?.at(-1)?.job?.id ?? '';
      const jobs = await collect(client.jobs.list(filter));
      for (const job of jobs.toReversed()) if (job.id >= newest) this.admit(job);
    });
  }

  /** Makes the session if there is none yet. */
  async begin(title: string): Promise<void> {
    await this.loading;
    if (this.session.peek()) return;
    const { name } = this;
    // The chat makes a summary when it is asked to, and errand makes one when the window is full.
    const request = { name, title: oneLine(title, TITLE_CHARS), distill: false };
    this.session.value = await client.sessions.create(request).catch((error: unknown) => {
      if (!hasCode(error, 'conflict')) throw error;
      return client.sessions.get(name);
    });
  }

  /** Steers the live turn, or else starts a new one. */
  async send(message: Message, terms: Terms, interrupt = false): Promise<void> {
    const { text, images } = message;
    await this.begin(text);
    // A second try goes where the first did. It must not steer a job that the first has made.
    if (this.unaccepted?.text !== text)
      this.unaccepted = { text, live: this.turns.peek()?.findLast(isLive)?.id };
    const { live } = this.unaccepted;
    const steering = { ...message, interrupt, with: toChanges(terms) };
    const request = { ...terms, prompt: text, images, session: this.name };
    const job = await sendOnce([live, interrupt, request], async ({ idempotencyKey }) => {
      const steered = live ? await steer(live, steering, { idempotencyKey }) : undefined;
      // A key stands for one request, and this is another.
      return steered ?? client.jobs.create(request, { idempotencyKey: `${idempotencyKey}-job` });
    });
    this.unaccepted = undefined;
    this.adopt(job, message);
  }

  async retry(id: string, terms: Terms): Promise<void> {
    const turn = this.find(id);
    if (!turn) return;
    const request = { with: toChanges(terms) };
    const job = await sendOnce([id, request], (once) => client.jobs.retry(id, request, once));
    this.adopt(job, readPrompt(turn));
  }

  async stop(): Promise<void> {
    const live = this.live.peek();
    if (live) await client.jobs.cancel(live.id);
  }

  async clear(): Promise<void> {
    await client.sessions.clear(this.name);
    this.open();
  }

  private adopt(job: Job, message: Message): void {
    this.excerpt?.addJob(job.id);
    if (!this.find(job.id)) this.admit(job);
    this.change(job.id, ({ sent = [] }) => ({ sent: [...sent, message] }));
  }

  private admit(job: Job): void {
    const turns = this.turns.peek();
    if (!turns || !this.includes({ id: job.id, job, messages: [] })) return;
    if (this.find(job.id)) this.change(job.id, () => ({ job }));
    else this.turns.value = [...turns, { id: job.id, job, messages: [] }];
    this.follow();
  }

  private includes({ id, job }: Turn): boolean {
    if (this.excerpt && !this.excerpt.listJobs().includes(id)) return false;
    if (!job) return true;
    const isForLater = job.status === 'queued' && Date.parse(job.start_at ?? '') > Date.now();
    const isCleared = job.created_at <= (this.session.peek()?.cleared_at ?? '');
    return job.key === me().name && job.session === this.name && !isForLater && !isCleared;
  }

  private async readEarlier(stop: AbortSignal): Promise<void> {
    const found: Turn[] = [];
    const oldestWanted = this.excerpt ? this.excerpt.listJobs()[0] : '';
    let hasMore = oldestWanted !== undefined;
    while (hasMore && found.length < TURNS_AT_ONCE) {
      const { value: turn } = (await this.history?.next()) ?? {};
      if (turn && this.includes(turn)) found.unshift(turn);
      hasMore = turn !== undefined && turn.id > (oldestWanted ?? '');
    }
    const turns = await Promise.all(found.map((turn) => readProgress(turn, stop)));
    stop.throwIfAborted();
    const unknown = turns.filter(({ id }) => !this.find(id));
    this.turns.value = [...unknown, ...(this.turns.peek() ?? [])];
    // The first message of a session is the user's, and is number 1.
    this.hasEarlier.value = hasMore && found[0]?.messages[0]?.id !== 'msg_1';
    this.follow();
  }

  /** A session runs its jobs in order, so one stream is enough. */
  private follow(): void {
    const turn = this.live.peek();
    if (!turn || this.followed) return;
    const { id, fold = new ProgressFold() } = turn;
    this.followed = id;
    void this.guard(async (stop) => {
      await followEvents(id, { after: fold.lastEvent, signal: stop }, (events) => {
        const before = fold.lastTouch;
        for (const event of events) fold.add(event);
        this.change(id, () => ({ progress: fold.snapshot }));
        if (fold.lastTouch !== before) this.lastTouch.value = fold.lastTouch;
      });
      stop.throwIfAborted();
      this.followed = undefined;
      this.follow();
      await this.readImages(id, fold.snapshot.blocks.length + 1, stop);
    });
  }

  /** Events have no images. The session has those of tools and of later messages once the job has ended. */
  private async readImages(id: string, limit: number, stop: AbortSignal): Promise<void> {
    const newest = collect(client.sessions.messages(this.name, { limit, signal: stop }));
    const messages = (await newest.catch(ignoreNotFound))
      ?.filter(({ job }) => job === id)
      .toReversed();
    if (messages?.[0]?.role === 'user') this.change(id, () => ({ messages }));
  }

  private find(id: string): Turn | undefined {
    return this.turns.peek()?.find((turn) => turn.id === id);
  }

  private change(id: string, changes: (turn: Turn) => Partial<Turn>): void {
    this.turns.value = this.turns
      .peek()
      ?.map((turn) => (turn.id === id ? { ...turn, ...changes(turn) } : turn));
  }

  /** Work that ends when the conversation is closed, and whose failure is shown in it. */
  private async guard(work: (stop: AbortSignal) => Promise<void>): Promise<void> {
    const { signal: stop } = this.opened;
    await work(stop).catch((error: unknown) => stop.aborted || (this.error.value = error));
  }
}

export function useConversation(name: string, excerpt?: Excerpt): Conversation {
  const conversation = useMemo(() => new Conversation(name, excerpt), [name]);
  useEffect(() => {
    conversation.open();
    return () => conversation.close();
  }, [conversation]);
  useFeed((event) => void conversation.notice(event));
  return conversation;
}

/** Gives undefined if the job has been cancelled meanwhile. One that has just ended gets a follow-up. */
async function steer(...request: Parameters<Jobs['message']>): Promise<Job | undefined> {
  try {
    return await client.jobs.message(...request);
  } catch (error) {
    if (hasCode(error, 'conflict')) return undefined;
    throw error;
  }
}

function toChanges({ agent, model, think }: Terms): JobChanges {
  return { agent: agent ?? null, model: model ?? null, think: think ?? null };
}

/** Adds what the turn's job has logged so far. */
async function readProgress(turn: Turn, stop: AbortSignal): Promise<Turn> {
  if (!turn.job) return turn;
  const events = client.jobs.events(turn.id, { follow: false, signal: stop });
  const logged = await collect(events).catch(ignoreNotFound);
  if (!logged) return { ...turn, job: undefined };
  const fold = new ProgressFold();
  for (const event of logged) fold.add(event);
  const progress = fold.snapshot;
  if (turn.messages.length > 0) return { ...turn, fold, progress };
  // Until the session remembers the turn, only its request has its images. It can be shown without.
  const request = await client.jobs
    .request(turn.id, { images: true, signal: stop })
    .catch(() => undefined);
  const images = request?.images.flatMap(({ url }) => url ?? []) ?? [];
  return { ...turn, fold, progress, sent: [{ text: turn.job.prompt, images }] };
}
