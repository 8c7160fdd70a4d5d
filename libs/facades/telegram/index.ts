// Telegram's Bot API as a channel's transport. grammY's own poller is not used, because it confirms
// an update whether or not that has been stored.
import { Api, GrammyError, HttpError, InputFile } from 'grammy/web';
import {
  describeCause,
  type Fetch,
  type FetchInit,
  maskToken,
  type Post,
  readDownload,
  type Transport,
  TransportError,
} from '../channel/index.js';
import { locateChat, readUpdate, toButtonData } from './updates.js';

const API_URL = 'https://api.telegram.org';
const POLL_SECONDS = 30;
const BAD_TOKEN_SECONDS = 300;
const MAX_ENTITIES = 100;
const MAX_PHOTO_BYTES = 10_000_000;

const BUTTONS = [
  ['Allow', 'allow'],
  ['Always', 'allow_always'],
  ['Refuse', 'reject'],
] as const;

export interface TelegramOptions {
  token: string;
  apiUrl?: string;
  fetch: Fetch;
}

export function openTelegram({ token, apiUrl = API_URL, fetch }: TelegramOptions): Transport {
  let username: string | undefined;

  async function call<T>(signal: AbortSignal, work: (api: Api) => Promise<T>): Promise<T> {
    // grammY's types want the signal of a polyfill, so this one goes straight to `fetch`.
    const send = (url: string, init: FetchInit): Promise<Response> =>
      fetch(url, { ...init, signal });
    try {
      return await work(new Api(token, { apiRoot: apiUrl, fetch: send }));
    } catch (error) {
      throw explain(error, token);
    }
  }

  return {
    account: token.slice(0, token.indexOf(':')),
    maxChars: 4096,
    // Telegram allows a message a second in a chat, 20 a minute in a group, and 30 a second in all.
    gaps: (chat) => ({ inChat: chat.startsWith('-') ? 3 : 1, overall: 1 / 25 }),
    identify: (signal) => call(signal, async (api) => `@${(await api.getMe()).username}`),
    poll: (cursor, signal) =>
      call(signal, async (api) => {
        // Telegram refuses a poll while the bot has a webhook.
        if (username === undefined) await api.deleteWebhook();
        const bot = (username ??= (await api.getMe()).username);
        const updates = await api.getUpdates({
          offset: cursor ? Number(cursor) : undefined,
          timeout: POLL_SECONDS,
          allowed_updates: ['message', 'callback_query'],
        });
        const last = updates.at(-1);
        return {
          messages: updates.flatMap((update) => readUpdate(update, bot) ?? []),
          // An offset that has done its work is dropped: after a quiet week, ids start anew at random.
          cursor: last ? String(last.update_id + 1) : '',
        };
      }),
    async *download({ source }, signal) {
      const response = await call(signal, async (api) => {
        const { file_path: path } = await api.getFile(source);
        return fetch(`${apiUrl}/file/bot${token}/${path}`, { signal });
      });
      yield* readDownload(response);
    },
    async send({ chat }, post, signal) {
      await call(signal, (api) =>
        post.kind === 'text' ? sendText(api, chat, post) : sendFile(api, chat, post),
      );
    },
    async showTyping({ chat }, isTyping, signal) {
      // The sign ends by itself with the bot's next message.
      if (!isTyping) return;
      await call(signal, (api) =>
        api.raw.sendChatAction({ ...locateChat(chat), action: 'typing' }),
      );
    },
    acknowledge: ({ id, chat, choice }, isAccepted, signal) =>
      call(signal, async (api) => {
        const post = isAccepted && choice?.post;
        await Promise.all([
          api.answerCallbackQuery(id),
          post && api.editMessageReplyMarkup(locateChat(chat).chat_id, post),
        ]);
      }),
  };
}

function sendText(api: Api, chat: string, post: Extract<Post, { kind: 'text' }>): Promise<unknown> {
  const { text, marks, action } = post;
  const buttons = BUTTONS.map(([label, decision]) => ({
    text: label,
    callback_data: toButtonData(decision, action ?? ''),
  }));
  const plain = {
    ...locateChat(chat),
    text,
    // A preview would fetch an address that the model wrote, with whatever the model put in it.
    link_preview_options: { is_disabled: true },
    reply_markup: action ? { inline_keyboard: [buttons] } : undefined,
  };
  const entities = marks.slice(0, MAX_ENTITIES).map(({ style, start, end, language }) => {
    const range = { offset: start, length: end - start };
    return style === 'pre' ? { ...range, type: style, language } : { ...range, type: style };
  });
  return api.raw.sendMessage({ ...plain, entities }).catch((error: unknown) => {
    if (entities.length > 0 && isBadRequest(error)) return api.raw.sendMessage(plain);
    throw error;
  });
}

/** Telegram refuses a photo that is large or very narrow, but takes it as a document. */
function sendFile(api: Api, chat: string, post: Exclude<Post, { kind: 'text' }>): Promise<unknown> {
  const { kind, bytes } = post;
  // grammY writes the name into a header as it is.
  const name = post.name.replace(/[^\p{L}\p{N}.-]+/gu, '_');
  const asDocument = (): Promise<unknown> =>
    api.raw.sendDocument({ ...locateChat(chat), document: new InputFile(bytes, name) });
  if (kind === 'file' || bytes.length > MAX_PHOTO_BYTES) return asDocument();
  return api.raw
    .sendPhoto({ ...locateChat(chat), photo: new InputFile(bytes, name) })
    .catch((error: unknown) => {
      if (isBadRequest(error)) return asDocument();
      throw error;
    });
}

function isBadRequest(error: unknown): boolean {
  return error instanceof GrammyError && error.error_code === 400;
}

/** The token is part of every address, so no error of a library is passed on as it is. */
function explain(error: unknown, token: string): TransportError {
  if (!(error instanceof GrammyError)) {
    const cause = describeCause(error instanceof HttpError ? error.error : error);
    return new TransportError(maskToken(`Telegram cannot be reached: ${cause}`, token));
  }
  const { error_code: code, description, parameters } = error;
  if (code === 401 || code === 404) {
    const message = 'Telegram does not accept the token. Get a new one from @BotFather.';
    return new TransportError(message, { retryAfterSeconds: BAD_TOKEN_SECONDS });
  }
  return new TransportError(maskToken(`Telegram answered ${code}: ${description}`, token), {
    isFinal: [400, 403, 413].includes(code),
    retryAfterSeconds: parameters?.retry_after,
  });
}
