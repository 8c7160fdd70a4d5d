// Reads iLink's messages.
import { z } from 'zod';
import { LargeInteger } from '#base';
import { type Attachment, type Incoming, PROMPTS } from '../channel/index.js';

export const ITEM = { text: 1, image: 2, file: 4 };
export const FROM_BOT = 2;

const Text = z.object({ text: z.string().optional() });

const Stored = z.object({
  media: z
    .object({
      full_url: z.string().optional(),
      encrypt_query_param: z.string().optional(),
      aes_key: z.string().optional(),
    })
    .optional(),
  aeskey: z.string().optional(),
  file_name: z.string().optional(),
});

const Item = z.object({
  text_item: Text.optional(),
  image_item: Stored.optional(),
  voice_item: Stored.extend(Text.shape).optional(),
  file_item: Stored.optional(),
  video_item: Stored.optional(),
  ref_msg: z
    .object({
      title: z.string().optional(),
      message_item: z.object({ text_item: Text.optional() }).optional(),
    })
    .optional(),
});
type Item = z.infer<typeof Item>;

const Message = z.object({
  message_id: z.union([z.string(), z.number(), z.instanceof(LargeInteger)]).transform(String),
  from_user_id: z.string().min(1),
  message_type: z.int().optional(),
  create_time_ms: z.number().optional(),
  context_token: z.string().optional(),
  // A message of a form that is new gets the reply that it cannot be read.
  item_list: z.array(Item).catch([]),
});

/** Gives undefined for what no user has written. */
export function readMessage(given: unknown): Incoming | undefined {
  const message = Message.safeParse(given).data;
  if (!message || message.message_type === FROM_BOT) return undefined;
  const { from_user_id: sender, item_list: items } = message;
  const quoted = items.find((item) => item.ref_msg)?.ref_msg;
  return {
    id: message.message_id,
    chat: sender,
    sender,
    context: message.context_token,
    sentAt: message.create_time_ms ?? Date.now(),
    text: items.flatMap(readWords).join('\n'),
    quote: quoted?.message_item?.text_item?.text ?? quoted?.title,
    attachments: items.flatMap(listAttachments),
  };
}

/** WeChat transcribes most voice notes itself. */
function readWords({ text_item: typed, voice_item: spoken }: Item): string | [] {
  return typed?.text || (spoken?.text ? PROMPTS.voice(spoken.text) : []);
}

function listAttachments(item: Item): Attachment[] {
  const found = [
    ['picture', item.image_item, 'photo.jpg'],
    ['voice', item.voice_item?.text ? undefined : item.voice_item, 'voice.silk'],
    ['file', item.file_item, 'file'],
    ['file', item.video_item, 'video.mp4'],
  ] as const;
  return found.flatMap(([kind, stored, name]) => {
    const source = stored?.media?.full_url || stored?.media?.encrypt_query_param;
    return source ? { kind, name: stored.file_name || name, source, secret: readKey(stored) } : [];
  });
}

/** In hex. `aes_key` is the base64 of either the key's 16 bytes or its 32 hex digits. */
function readKey({ aeskey, media }: z.infer<typeof Stored>): string {
  const decoded = Buffer.from(media?.aes_key ?? '', 'base64');
  return aeskey || decoded.toString(decoded.length === 32 ? 'latin1' : 'hex');
}
