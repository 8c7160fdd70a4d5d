// Reads Telegram's updates.
import { z } from 'zod';
import { type Attachment, Decision, type Incoming } from '../channel/index.js';

const File = z.object({ file_id: z.string(), file_name: z.string().optional() });
const Words = z.object({ text: z.string().optional(), caption: z.string().optional() });

const Place = z.object({
  message_id: z.int(),
  chat: z.object({ id: z.int(), type: z.string() }),
  message_thread_id: z.int().optional(),
  is_topic_message: z.boolean().optional(),
});

const Message = Place.extend({
  ...Words.shape,
  from: z.object({ id: z.int() }),
  date: z.int(),
  reply_to_message: Words.optional(),
  photo: z.array(File).optional(),
  voice: File.optional(),
  document: File.optional(),
  audio: File.optional(),
  video: File.optional(),
  video_note: File.optional(),
  sticker: z.object({ emoji: z.string().optional() }).optional(),
  location: z.object({ latitude: z.number(), longitude: z.number() }).optional(),
});
type Message = z.infer<typeof Message>;

const Press = z.object({
  id: z.string(),
  from: z.object({ id: z.int() }),
  message: Place,
  data: z
    .string()
    .transform((data) => data.split(' '))
    .pipe(z.tuple([Decision, z.string()])),
});

/** Each topic of a forum is a chat of its own. */
function nameChat({ chat, is_topic_message, message_thread_id }: z.infer<typeof Place>): string {
  return is_topic_message ? `${chat.id}_${message_thread_id}` : String(chat.id);
}

export function locateChat(chat: string): { chat_id: number; message_thread_id?: number } {
  const [id, topic] = chat.split('_');
  return { chat_id: Number(id), message_thread_id: topic ? Number(topic) : undefined };
}

export function toButtonData(decision: Decision, action: string): string {
  return `${decision} ${action}`;
}

/** Gives undefined for an update that wants no reaction. `username` is the bot's. */
export function readUpdate(
  update: { message?: unknown; callback_query?: unknown },
  username: string,
): Incoming | undefined {
  const message = Message.safeParse(update.message).data;
  if (message) return readMessage(message, username);
  const press = Press.safeParse(update.callback_query).data;
  if (!press) return undefined;
  const [decision, action] = press.data;
  return {
    id: press.id,
    chat: nameChat(press.message),
    sender: String(press.from.id),
    sentAt: Date.now(),
    text: '',
    attachments: [],
    choice: { decision, action, post: press.message.message_id },
  };
}

function readMessage(message: Message, username: string): Incoming | undefined {
  const { chat, location, reply_to_message: quoted } = message;
  const place = location && `[Location: ${location.latitude}, ${location.longitude}]`;
  const words = message.text ?? message.caption ?? message.sticker?.emoji ?? place ?? '';
  // In a group, a command names the bot that it is for.
  const [, command, bot = username, rest = ''] = /^(\/\w+)@(\w+)(.*)/s.exec(words) ?? [];
  if (bot.toLowerCase() !== username.toLowerCase()) return undefined;
  const attachments = listAttachments(message);
  // A group also tells its bots who has joined or left.
  if (!words && attachments.length === 0 && chat.type !== 'private') return undefined;
  return {
    id: `${chat.id}:${message.message_id}`,
    chat: nameChat(message),
    sender: String(message.from.id),
    sentAt: message.date * 1000,
    text: command ? command + rest : words,
    quote: quoted?.text ?? quoted?.caption,
    attachments,
  };
}

function listAttachments(message: Message): Attachment[] {
  const found = [
    // The sizes of a photo come smallest first.
    ['picture', message.photo?.at(-1), 'photo.jpg'],
    ['voice', message.voice, 'voice.ogg'],
    ['file', message.document, 'file'],
    ['file', message.audio, 'audio.mp3'],
    ['file', message.video ?? message.video_note, 'video.mp4'],
  ] as const;
  return found.flatMap(([kind, file, name]) =>
    file ? { kind, name: file.file_name ?? name, source: file.file_id } : [],
  );
}
