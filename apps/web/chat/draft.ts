// What a person is writing, and what is on its way to errand.
import { type Signal, signal } from '@preact/signals';
import { z } from 'zod';
import { me } from '../lib/auth.js';
import {
  type Attachment,
  composeMessage,
  readAttachment,
  uploadAttachments,
} from './attachments.js';
import type { Conversation, Terms } from './conversation.js';
import { storedForKey } from './stored.js';
import type { Message } from './turn.js';

const REMEMBERED_PROMPTS = 50;
/** A browser gives a site about 5 MB of storage, so a longer prompt is not remembered. */
const REMEMBERED_CHARS = 20_000;

export class Draft {
  readonly text = signal('');
  readonly attachments = signal<Attachment[]>([]);
  /** The messages that errand has not accepted yet. */
  readonly outbox = signal<Message[]>([]);
  /** Why the last message or attachment was refused. */
  readonly error = signal<unknown>();

  /** Files are read and messages are sent one at a time, so that they keep their order. */
  private reading: Promise<void> = Promise.resolve();
  private sending: Promise<void> = Promise.resolve();
  /** How many prompts back the text is, and what was typed before going there. */
  private recalled = { back: 0, typed: '' };

  constructor(private readonly prompts: Signal<string[]>) {}

  get isEmpty(): boolean {
    return !this.text.value.trim() && this.attachments.value.length === 0;
  }

  attach(files: Iterable<File>): void {
    this.error.value = undefined;
    for (const file of files) {
      this.reading = this.reading
        .then(async () => this.add(await readAttachment(file, this.attachments.peek())))
        .catch((error: unknown) => void (this.error.value = error));
    }
  }

  add(attachment: Attachment): void {
    this.attachments.value = [...this.attachments.peek(), attachment];
  }

  remove(attachment: Attachment): void {
    this.attachments.value = this.attachments.peek().filter((other) => other !== attachment);
  }

  /** Whether the input holds a recalled prompt that has not been edited. */
  get isRecalled(): boolean {
    const { back } = this.recalled;
    return back > 0 && this.text.peek() === this.prompts.peek().at(-back);
  }

  /** Goes to an older (1) or a newer (-1) prompt. It gives false if there is none. */
  recall(step: 1 | -1): boolean {
    const prompts = this.prompts.peek();
    const back = this.recalled.back + step;
    if (back < 0 || back > prompts.length) return false;
    const typed = this.recalled.back === 0 ? this.text.peek() : this.recalled.typed;
    this.recalled = { back, typed };
    this.text.value = back === 0 ? typed : (prompts.at(-back) ?? '');
    return true;
  }

  /** Empties the input, and remembers what it held. */
  take(): string {
    const text = this.text.peek().trimEnd();
    const prompts = this.prompts.peek();
    if (text && text.length <= REMEMBERED_CHARS && text !== prompts.at(-1))
      this.prompts.value = [...prompts, text].slice(-REMEMBERED_PROMPTS);
    this.recalled = { back: 0, typed: '' };
    this.text.value = '';
    this.error.value = undefined;
    return text;
  }

  /** A message that is refused comes back into the input, with its attachments. */
  async send(conversation: Conversation, terms: Terms, interrupt: boolean): Promise<void> {
    const typed = this.take();
    await this.reading;
    const attachments = this.attachments.peek();
    if (!typed && attachments.length === 0) return;
    this.attachments.value = [];
    const message = composeMessage(typed, attachments);
    this.outbox.value = [...this.outbox.peek(), message];
    this.sending = this.sending.then(async () => {
      try {
        await conversation.begin(typed || (attachments[0]?.name ?? ''));
        await uploadAttachments(conversation.name, attachments);
        await conversation.send(message, terms, interrupt);
      } catch (error) {
        this.error.value = error;
        this.text.value = [typed, this.text.peek()].filter(Boolean).join('\n\n');
        this.attachments.value = [...attachments, ...this.attachments.peek()];
      }
      this.outbox.value = this.outbox.peek().filter((other) => other !== message);
    });
  }

  /** Settles once every message has been accepted or refused. */
  settled(): Promise<void> {
    return this.sending;
  }
}

const storedPrompts = storedForKey('prompts', z.array(z.string()), []);
const drafts = new Map<string, Draft>();

/** The draft of a conversation or a tab. It lasts while the person looks at another page. */
export function findDraft(view: string): Draft {
  const id = `${me().name}:${view}`;
  const draft = drafts.get(id) ?? new Draft(storedPrompts());
  drafts.set(id, draft);
  return draft;
}
