// A copy of WeChat's iLink, written from what Tencent's own client sends and reads. It refuses any
// field that this client does not have.
import { createCipheriv, createDecipheriv, createHash, randomBytes } from 'node:crypto';
import { z } from 'zod';
import { gate } from '../basics.js';
import { check, serveMock } from './server.js';

export const OWNER = 'o9cq80-Owner@im.wechat';
export const DIGITS = '4821';

const CIPHER = 'aes-128-ecb';
const base = { base_info: z.strictObject({ channel_version: z.string() }) };
const hex = z.string().regex(/^[\da-f]{32}$/);
const media = z.strictObject({
  encrypt_query_param: z.string(),
  aes_key: z.base64(),
  encrypt_type: z.literal(1),
});

const Item = z.discriminatedUnion('type', [
  z.strictObject({
    type: z.literal(1),
    text_item: z.strictObject({ text: z.string().min(1).max(4000) }),
  }),
  z.strictObject({ type: z.literal(2), image_item: z.strictObject({ media, mid_size: z.int() }) }),
  z.strictObject({
    type: z.literal(4),
    file_item: z.strictObject({ media, file_name: z.string(), len: z.string() }),
  }),
]);

const SendMessage = z.strictObject({
  ...base,
  msg: z.strictObject({
    from_user_id: z.literal(''),
    to_user_id: z.string(),
    client_id: z.string().min(1),
    message_type: z.literal(2),
    message_state: z.literal(2),
    context_token: z.string(),
    item_list: z.tuple([Item]),
  }),
});

const Upload = z.strictObject({
  ...base,
  filekey: hex,
  media_type: z.literal([1, 3]),
  to_user_id: z.string(),
  rawsize: z.int(),
  rawfilemd5: hex,
  filesize: z.int(),
  aeskey: hex,
  no_need_thumb: z.literal(true),
});

export class WeChat {
  url = '';
  /** A login is sent on to this server once its code has been scanned. */
  private nearbyUrl = '';
  /** The requests that broke a rule. */
  readonly faults: string[] = [];
  readonly sent: { to: string; text?: string; name?: string; bytes?: Buffer }[] = [];
  readonly typing: number[] = [];
  /** The users who last wrote over a day ago. Nothing can be sent to them until they write again. */
  readonly lapsed = new Set<string>();
  /** Undefined until a login, and once that has ended. */
  token: string | undefined;
  /** Each message as JSON, since its id is too large for a number. */
  private readonly messages: string[] = [];
  private readonly contexts = new Map<string, string[]>();
  private readonly clientIds = new Set<string>();
  private readonly uploads = new Map<string, z.infer<typeof Upload>>();
  private readonly stored = new Map<string, Buffer>();
  private arrival = gate();
  private codes = 0;

  static async start(): Promise<WeChat> {
    const wechat = new WeChat();
    const serve = (): Promise<string> =>
      serveMock(wechat.faults, (request) => wechat.handle(request));
    [wechat.url, wechat.nearbyUrl] = await Promise.all([serve(), serve()]);
    return wechat;
  }

  write(from: string, ...items: (string | object)[]): void {
    if (this.lapsed.delete(from)) this.contexts.delete(from);
    const context = `context-${randomBytes(8).toString('hex')}`;
    this.contexts.set(from, [...(this.contexts.get(from) ?? []), context]);
    const message = JSON.stringify({
      from_user_id: from,
      message_type: 1,
      create_time_ms: Date.now(),
      context_token: context,
      item_list: items.map((item) =>
        typeof item === 'string' ? { type: 1, text_item: { text: item } } : item,
      ),
    });
    // As numbers, all these ids are the same.
    const id = 7_400_000_000_000_000_001n + BigInt(this.messages.length);
    this.messages.push(`{"message_id":${id},${message.slice(1)}`);
    this.arrival.open();
  }

  /** Encrypts a file, and gives its `media` with the key in either of its forms. */
  keep(bytes: Buffer, form: 'bytes' | 'hex'): object {
    const key = randomBytes(16);
    const cipher = createCipheriv(CIPHER, key, null);
    const name = `stored${this.stored.size}`;
    this.stored.set(name, Buffer.concat([cipher.update(bytes), cipher.final()]));
    return {
      full_url: `${this.url}/c2c/download?encrypted_query_param=${name}`,
      aes_key: form === 'hex' ? btoa(key.toString('hex')) : key.toString('base64'),
    };
  }

  endLogin(): void {
    this.token = undefined;
    this.arrival.open();
  }

  textsTo(user: string): string[] {
    return this.sent.flatMap(({ to, text }) => (to === user && text ? text : []));
  }

  private async handle(request: Request): Promise<Response> {
    const { pathname, searchParams: query } = new URL(request.url);
    const name = query.get('encrypted_query_param') ?? '';
    if (pathname === '/c2c/download') return new Response(this.stored.get(name));
    if (pathname === '/c2c/upload')
      return this.store(name, Buffer.from(await request.arrayBuffer()));
    const reply = await this.route(request, pathname.replace('/ilink/bot/', ''), query);
    const headers = { 'content-type': 'application/octet-stream' };
    return new Response(typeof reply === 'string' ? reply : JSON.stringify(reply), { headers });
  }

  private async route(
    request: Request,
    route: string,
    query: URLSearchParams,
  ): Promise<object | string> {
    const header = (name: string): string => request.headers.get(name) ?? '';
    check(header('iLink-App-Id') === 'bot', 'iLink-App-Id is wrong.');
    if (route === 'get_qrcode_status') return this.followCode(new URL(request.url));
    check(
      request.method === 'POST' && header('AuthorizationType') === 'ilink_bot_token',
      'Not a POST of a bot.',
    );
    check(/^\d{1,10}$/.test(atob(header('X-WECHAT-UIN'))), 'X-WECHAT-UIN is wrong.');
    if (route === 'get_bot_qrcode') {
      check(query.get('bot_type') === '3', 'bot_type is wrong.');
      return {
        qrcode: `code${++this.codes}`,
        qrcode_img_content: `https://liteapp.test/q/${this.codes}`,
      };
    }
    const isLoggedIn = (): boolean => header('Authorization') === `Bearer ${this.token}`;
    const reply = isLoggedIn() && (await this.call(route, await request.json()));
    return reply && isLoggedIn() ? reply : { errcode: -14, errmsg: 'session timeout' };
  }

  /** The first code expires, and the next is sent on to another server. The phone then shows digits. */
  private followCode({ origin, searchParams: query }: URL): object {
    if (query.get('qrcode') === 'code1') return { status: 'expired' };
    if (origin !== this.nearbyUrl)
      return { status: 'scaned_but_redirect', redirect_host: new URL(this.nearbyUrl).host };
    if (query.get('verify_code') !== DIGITS) return { status: 'need_verifycode' };
    this.token = `secret-of-wechat-${this.codes}`;
    return {
      status: 'confirmed',
      bot_token: this.token,
      ilink_bot_id: 'b1@im.bot',
      baseurl: this.url,
      ilink_user_id: OWNER,
    };
  }

  private async call(route: string, body: unknown): Promise<object | string> {
    const user = { ...base, ilink_user_id: z.string() };
    switch (route) {
      case 'getupdates': {
        const cursor = z
          .strictObject({ ...base, get_updates_buf: z.base64() })
          .parse(body).get_updates_buf;
        const from = Number(atob(cursor));
        if (from >= this.messages.length) await (this.arrival = gate()).opened;
        const next = btoa(String(this.messages.length));
        // The last message comes once more, as it does after an answer that has no cursor.
        return `{"msgs":[${this.messages.slice(Math.max(0, from - 1)).join()}],"get_updates_buf":"${next}"}`;
      }
      case 'sendmessage':
        return this.send(SendMessage.parse(body).msg);
      case 'getuploadurl': {
        const upload = Upload.parse(body);
        this.uploads.set(upload.filekey, upload);
        return {
          upload_full_url: `${this.url}/c2c/upload?encrypted_query_param=${upload.filekey}`,
        };
      }
      case 'getconfig': {
        const { ilink_user_id: id } = z
          .strictObject({ ...user, context_token: z.string().optional() })
          .parse(body);
        return { ret: 0, typing_ticket: btoa(id) };
      }
      case 'sendtyping': {
        const sign = z
          .strictObject({ ...user, typing_ticket: z.string(), status: z.literal([1, 2]) })
          .parse(body);
        check(sign.typing_ticket === btoa(sign.ilink_user_id), "The ticket is another user's.");
        this.typing.push(sign.status);
        return {};
      }
      default:
        throw new Error('There is no such route.');
    }
  }

  private store(filekey: string, encrypted: Buffer): Response {
    const upload = this.uploads.get(filekey);
    check(upload?.filesize === encrypted.length, 'filesize is wrong.');
    const bytes = decrypt(encrypted, upload.aeskey);
    check(bytes.length === upload.rawsize, 'rawsize is wrong.');
    check(
      createHash('md5').update(bytes).digest('hex') === upload.rawfilemd5,
      'rawfilemd5 is wrong.',
    );
    this.stored.set(filekey, encrypted);
    return new Response('', { headers: { 'x-encrypted-param': filekey } });
  }

  private send(msg: z.infer<typeof SendMessage>['msg']): object {
    const {
      to_user_id: to,
      item_list: [item],
    } = msg;
    check(
      this.contexts.get(to)?.includes(msg.context_token),
      "The context_token is not this user's.",
    );
    check(!this.clientIds.has(msg.client_id), 'The client_id has been used.');
    this.clientIds.add(msg.client_id);
    if (this.lapsed.has(to)) return { ret: -2 };
    if (item.type === 1) this.sent.push({ to, text: item.text_item.text });
    else {
      const file = item.type === 2 ? { ...item.image_item, file_name: undefined } : item.file_item;
      const encrypted = this.stored.get(file.media.encrypt_query_param);
      check(encrypted, 'The file was not uploaded.');
      this.sent.push({
        to,
        name: file.file_name,
        bytes: decrypt(encrypted, atob(file.media.aes_key)),
      });
    }
    return {};
  }
}

function decrypt(encrypted: Buffer, hexKey: string): Buffer {
  const decipher = createDecipheriv(CIPHER, Buffer.from(hexKey, 'hex'), null);
  return Buffer.concat([decipher.update(encrypted), decipher.final()]);
}
