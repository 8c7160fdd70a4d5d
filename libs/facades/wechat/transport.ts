import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { Address, Fetch, Transport } from '../channel/index.js';
import { callILink, ILinkRefusal } from './client.js';
import type { WeChatLogin } from './login.js';
import { download, upload } from './media.js';
import { FROM_BOT, ITEM, readMessage } from './messages.js';

const FINISHED = 2;
const TYPING = { on: 1, off: 2 };

const Updates = z.object({
  msgs: z.array(z.unknown()).nullish(),
  get_updates_buf: z.string().nullish(),
});
const Config = z.object({ typing_ticket: z.string().optional() });
/** A success may have no field at all, but it is JSON. */
const Done = z.object({});

export function openWeChat({ token, url, bot, owner }: WeChatLogin, fetch: Fetch): Transport {
  const server = { url, token, fetch };
  /** The tickets of the chats that show the typing sign. */
  const tickets = new Map<string, string | undefined>();

  async function getTicket(to: Address, signal: AbortSignal): Promise<string | undefined> {
    const request = { ilink_user_id: to.chat, context_token: to.context };
    return (await callILink(server, 'getconfig', request, Config, signal)).typing_ticket;
  }

  return {
    account: bot,
    owner,
    maxChars: 4000,
    // No rate is published. Users report that three sends in a second can block a bot for an hour.
    gaps: () => ({ inChat: 1, overall: 0.6 }),
    async identify(signal) {
      // A poll would take messages away from the worker. Any answer but a dead token will do here.
      await getTicket({ chat: owner ?? bot }, signal).catch((error: unknown) => {
        if (!(error instanceof ILinkRefusal)) throw error;
      });
      return bot;
    },
    async poll(cursor, signal) {
      const request = { get_updates_buf: cursor };
      const updates = await callILink(server, 'getupdates', request, Updates, signal);
      return {
        messages: updates.msgs?.flatMap((message) => readMessage(message) ?? []) ?? [],
        cursor: updates.get_updates_buf || cursor,
      };
    },
    download: (attachment, signal) => download(server, attachment, signal),
    async send(to, post, signal) {
      const item =
        post.kind === 'text'
          ? { type: ITEM.text, text_item: { text: post.text } }
          : await upload(server, to.chat, post, signal);
      const msg = {
        from_user_id: '',
        to_user_id: to.chat,
        // WeChat drops a message whose id it has seen, and may do so even if it refused that one.
        client_id: `errand-${randomUUID()}`,
        message_type: FROM_BOT,
        message_state: FINISHED,
        context_token: to.context,
        item_list: [item],
      };
      await callILink(server, 'sendmessage', { msg }, Done, signal);
    },
    async showTyping(to, isTyping, signal) {
      const ticket = tickets.get(to.chat) ?? (isTyping ? await getTicket(to, signal) : undefined);
      if (isTyping) tickets.set(to.chat, ticket);
      else tickets.delete(to.chat);
      if (!ticket) return;
      const status = isTyping ? TYPING.on : TYPING.off;
      const request = { ilink_user_id: to.chat, typing_ticket: ticket, status };
      await callILink(server, 'sendtyping', request, Done, signal);
    },
  };
}
