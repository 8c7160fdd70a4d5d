// Turns a chat's message into what a job is told. Its attachments go into the session's workspace.
import { createHash } from 'node:crypto';
import { errorMessage, oneLine, withTimeout } from '#base';
import { detectImageType, MAX_IMAGE_BYTES, SessionName } from '#protocol';
import type { Channel, ChannelErrand } from './host.js';
import { PROMPTS } from './texts.js';
import { type Attachment, type Incoming, TransportError } from './transport.js';

export const INBOX = 'inbox/';

const MAX_ATTACHMENT_MB = 50;
const DOWNLOAD_MS = 300_000;
const MAX_QUOTE_CHARS = 1000;
/** A name has room for 255 bytes, and a UTF-16 unit takes up to three. */
const MAX_NAME_CHARS = 80;

export function digest(text: string, length: number): string {
  return createHash('sha256').update(text).digest('hex').slice(0, length);
}

export function nameSession(channel: string, chat: string): string {
  return SessionName.safeParse(`${channel}-${chat}`).data ?? `${channel}-${digest(chat, 32)}`;
}

export async function writePrompt(
  channel: Channel,
  errand: ChannelErrand,
  { id, chat, text, quote, attachments }: Incoming,
): Promise<{ text: string; images: string[] }> {
  const { transport, signal } = channel;
  const session = nameSession(channel.name, chat);
  const lines = [quote && PROMPTS.quote(oneLine(quote, MAX_QUOTE_CHARS)), text];
  const images: string[] = [];
  for (const [index, attachment] of attachments.entries()) {
    const path = `${INBOX}${digest(`${id} ${index}`, 8)}-${toFileName(attachment)}`;
    const { size } = await withTimeout(signal, DOWNLOAD_MS, (limit) =>
      errand.files.write(session, path, limitSize(transport.download(attachment, limit))),
    );
    if (attachment.kind === 'voice') {
      lines.push(await hear(errand, session, path, signal));
      continue;
    }
    lines.push(PROMPTS[attachment.kind](path));
    if (attachment.kind !== 'picture' || size > MAX_IMAGE_BYTES) continue;
    const bytes = Buffer.from(await errand.files.read(session, path, { signal }));
    const type = detectImageType(bytes.toString('latin1', 0, 12));
    if (type) images.push(`data:image/${type};base64,${bytes.toString('base64')}`);
  }
  return { text: lines.filter(Boolean).join('\n\n'), images };
}

/** The sender chooses the name. Its end is kept, because that says what kind of file it is. */
function toFileName({ name }: Attachment): string {
  return name.slice(-MAX_NAME_CHARS).replace(/[^\p{L}\p{M}\p{N}.-]+/gu, '_');
}

async function* limitSize(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > MAX_ATTACHMENT_MB * 2 ** 20)
      throw new TransportError(`A file is at most ${MAX_ATTACHMENT_MB} MB.`, { isFinal: true });
    yield chunk;
  }
}

/** Without a transcript the job still runs, and its model can tell the user why. */
async function hear(
  errand: ChannelErrand,
  session: string,
  path: string,
  signal: AbortSignal,
): Promise<string> {
  try {
    const words = await errand.transcribe(session, path, { signal, onProgress: () => undefined });
    return PROMPTS.voice(words);
  } catch (error) {
    signal.throwIfAborted();
    return PROMPTS.unheardVoice(path, errorMessage(error));
  }
}
