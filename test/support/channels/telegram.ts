// A copy of Telegram's Bot API, written from its documentation. It refuses any field that it does not know.
import { z } from 'zod';
import { gate } from '../basics.js';
import { check, serveMock } from './server.js';

export const BOT_NAME = 'errand_test_bot';

const chat = { chat_id: z.coerce.number().int(), message_thread_id: z.coerce.number().optional() };
const upload = z.object({ name: z.string(), bytes: z.instanceof(Buffer) });

const Entity = z.strictObject({
  type: z.enum(['bold', 'italic', 'strikethrough', 'code', 'pre', 'blockquote']),
  offset: z.int().min(0),
  length: z.int().min(1),
  language: z.string().optional(),
});

const Button = z.strictObject({
  text: z.string(),
  callback_data: z.string().refine((data) => Buffer.byteLength(data) <= 64),
});

export const SendMessage = z
  .strictObject({
    ...chat,
    text: z
      .string()
      .regex(/\S/)
      .max(4096)
      .refine((text) => text.isWellFormed()),
    entities: z.array(Entity).max(100).default([]),
    link_preview_options: z.strictObject({ is_disabled: z.boolean() }).optional(),
    reply_markup: z.strictObject({ inline_keyboard: z.array(z.array(Button)) }).optional(),
  })
  .refine(({ text, entities }) => hasValidEntities(text, entities), 'has invalid entities');

/** Two entities share characters only if one holds the other. Code holds none, and no quote holds a quote. */
export function hasValidEntities(text: string, entities: z.infer<typeof Entity>[]): boolean {
  const isCode = (type: string): boolean => type === 'code' || type === 'pre';
  return entities.every((outer, index) => {
    const end = outer.offset + outer.length;
    const held = entities.slice(index + 1).filter(({ offset }) => offset < end);
    return (
      end <= text.length &&
      text.slice(outer.offset, end).isWellFormed() &&
      held.every(
        ({ type, offset, length }) =>
          offset >= outer.offset &&
          offset + length <= end &&
          (outer.type === 'blockquote'
            ? type !== 'blockquote'
            : !isCode(outer.type) && !isCode(type)),
      )
    );
  });
}

export interface Sent extends Partial<z.infer<typeof SendMessage>> {
  chat_id: number;
  message_id: number;
  photo?: z.infer<typeof upload>;
  document?: z.infer<typeof upload>;
}

class Failure extends Error {
  constructor(
    readonly code: number,
    description: string,
    readonly parameters?: object,
  ) {
    super(description);
  }
}

export class Bot {
  readonly sent: Sent[] = [];
  readonly typing: number[] = [];
  readonly answeredPresses: string[] = [];
  /** The polls that another one ended, and the sends that came too soon after another. */
  readonly counts = { conflicts: 0, hasty: 0 };
  /** The next sends to a chat fail with these. */
  readonly failures = new Map<number, [code: number, description: string, parameters?: object][]>();
  readonly files = new Map<string, Buffer>();
  hasWebhook = true;
  private updates: { update_id: number }[] = [];
  private lastId = 0;
  private poll = gate();
  private polls = 0;
  private readonly lastSendAt = new Map<number, number>();

  constructor(readonly token: string) {}

  /** `from` writes in their private chat, unless `fields` names another. */
  write(from: number, fields: string | object): void {
    const message = {
      message_id: ++this.lastId,
      date: Math.floor(Date.now() / 1000),
      from: { id: from, is_bot: false, first_name: 'Ann' },
      chat: { id: from, type: 'private' },
      ...(typeof fields === 'string' ? { text: fields } : fields),
    };
    this.push({ message });
  }

  /** Gives the id of the press. */
  press(from: number, { chat_id, message_id, reply_markup }: Sent, label: string): string {
    const data = reply_markup?.inline_keyboard
      .flat()
      .find(({ text }) => text === label)?.callback_data;
    const message = { message_id, date: 1, chat: { id: chat_id, type: 'private' } };
    const id = `press${++this.lastId}`;
    this.push({ callback_query: { id, from: { id: from }, chat_instance: '1', message, data } });
    return id;
  }

  keep(bytes: Buffer): { file_id: string; file_unique_id: string } {
    const id = `file${this.files.size}`;
    this.files.set(id, bytes);
    return { file_id: id, file_unique_id: id };
  }

  sentTo(id: number): Sent[] {
    return this.sent.filter(({ chat_id }) => chat_id === id);
  }

  textsTo(id: number): string[] {
    return this.sentTo(id).flatMap(({ text }) => text ?? []);
  }

  get unconfirmed(): number {
    return this.updates.length;
  }

  async call(method: string, body: unknown): Promise<unknown> {
    switch (method) {
      case 'getMe':
        return {
          id: Number.parseInt(this.token),
          is_bot: true,
          first_name: 'E',
          username: BOT_NAME,
        };
      case 'deleteWebhook':
        z.strictObject({}).parse(body);
        this.hasWebhook = false;
        return true;
      case 'getUpdates':
        return this.getUpdates(body);
      case 'getFile': {
        const { file_id } = z.strictObject({ file_id: z.string() }).parse(body);
        if (!this.files.has(file_id)) throw new Failure(400, 'Bad Request: file is too big');
        return { file_id, file_unique_id: file_id, file_path: `documents/${file_id}` };
      }
      case 'sendMessage':
        return this.send(SendMessage.parse(body));
      case 'sendPhoto':
        return this.send(z.strictObject({ ...chat, photo: upload }).parse(body));
      case 'sendDocument':
        return this.send(z.strictObject({ ...chat, document: upload }).parse(body));
      case 'sendChatAction':
        this.typing.push(
          z.strictObject({ ...chat, action: z.literal('typing') }).parse(body).chat_id,
        );
        return true;
      case 'answerCallbackQuery':
        this.answeredPresses.push(
          z.strictObject({ callback_query_id: z.string() }).parse(body).callback_query_id,
        );
        return true;
      case 'editMessageReplyMarkup': {
        const { chat_id, message_id } = z
          .strictObject({ ...chat, message_id: z.int() })
          .parse(body);
        const message = this.sentTo(chat_id).find((one) => one.message_id === message_id);
        if (!message?.reply_markup) throw new Failure(400, 'Bad Request: message is not modified');
        delete message.reply_markup;
        return true;
      }
      default:
        throw new Error('There is no such method.');
    }
  }

  private push(update: object): void {
    this.updates.push({ update_id: 1000 + this.lastId, ...update });
    this.poll.open();
  }

  /** It waits for an update without end, since nothing is learnt from an empty answer. */
  private async getUpdates(body: unknown): Promise<unknown> {
    const { offset = 0 } = z
      .strictObject({
        offset: z.int().positive().optional(),
        timeout: z.int().positive(),
        allowed_updates: z.array(z.enum(['message', 'callback_query'])),
      })
      .parse(body);
    if (this.hasWebhook)
      throw new Failure(409, "Conflict: can't use getUpdates method while webhook is active");
    this.updates = this.updates.filter(({ update_id }) => update_id >= offset);
    const number = ++this.polls;
    this.poll.open();
    this.poll = gate();
    if (this.updates.length === 0) await this.poll.opened;
    if (number === this.polls) return this.updates.slice(0, 100);
    this.counts.conflicts++;
    throw new Failure(409, 'Conflict: terminated by other getUpdates request');
  }

  private send(message: Omit<Sent, 'message_id'>): object {
    const { chat_id: id } = message;
    const failure = this.failures.get(id)?.shift();
    if (failure) throw new Failure(...failure);
    if (performance.now() - (this.lastSendAt.get(id) ?? -Infinity) < 950) this.counts.hasty++;
    this.lastSendAt.set(id, performance.now());
    this.sent.push({ ...message, message_id: ++this.lastId });
    return { message_id: this.lastId, date: 1, chat: { id, type: 'private' } };
  }
}

export interface Telegram {
  url: string;
  /** The requests that broke a rule. */
  faults: string[];
  addBot(): Bot;
}

export async function startTelegram(): Promise<Telegram> {
  const bots = new Map<string, Bot>();
  const faults: string[] = [];
  const url = await serveMock(faults, async (request) => {
    const [, isFile, token = '', rest = ''] =
      /^(\/file)?\/bot([^/]+)\/(.+)$/.exec(new URL(request.url).pathname) ?? [];
    const bot = bots.get(token);
    try {
      if (!bot) throw new Failure(401, 'Unauthorized');
      if (isFile) return new Response(bot.files.get(rest.replace('documents/', '')));
      return Response.json({ ok: true, result: await bot.call(rest, await readBody(request)) });
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      const { code, message: description, parameters } = error;
      return Response.json(
        { ok: false, error_code: code, description, parameters },
        { status: code },
      );
    }
  });
  function addBot(): Bot {
    const bot = new Bot(`${7000 + bots.size}:AAH-secret_of_bot_${bots.size}`);
    bots.set(bot.token, bot);
    return bot;
  }
  return { url, faults, addBot };
}

/** In a form, a field names its file as `attach://<part>`. */
async function readBody(request: Request): Promise<unknown> {
  const type = request.headers.get('content-type') ?? '';
  if (type === 'application/json') return request.json();
  const boundary = /^multipart\/form-data; boundary=(.+)/.exec(type)?.[1];
  check(boundary, 'The body is neither JSON nor a form.');
  const whole = Buffer.from(await request.arrayBuffer()).toString('latin1');
  const parts = whole
    .split(`--${boundary}`)
    .slice(1, -1)
    .map((part) => {
      const [, field = '', name, content = ''] =
        /^\r\ncontent-disposition: ?form-data; ?name="(\w+)"(?:; ?filename=([^\r]+))?.*?\r\n\r\n(.*)\r\n$/is.exec(
          part,
        ) ?? [];
      check(field, 'A part of the form has no name.');
      return { field, name, content };
    });
  const fields = parts
    .filter(({ name }) => !name)
    .map(({ field, content }) => {
      const file = parts.find((part) => content === `attach://${part.field}`);
      return [
        field,
        file ? { name: file.name, bytes: Buffer.from(file.content, 'latin1') } : content,
      ] as const;
    });
  return Object.fromEntries(fields);
}
