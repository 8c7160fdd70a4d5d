// WeChat keeps pictures and files on other servers, encrypted with a key that the message carries.
import { createCipheriv, createDecipheriv, createHash, randomBytes } from 'node:crypto';
import { z } from 'zod';
import { type Attachment, type Post, readDownload, TransportError } from '../channel/index.js';
import { callILink, reach, type Server } from './client.js';
import { ITEM } from './messages.js';

const CDN_URL = 'https://novac2c.cdn.weixin.qq.com/c2c';
const CIPHER = 'aes-128-ecb';
const MEDIA_TYPE = { picture: 1, file: 3 };

const UploadPlace = z.object({
  upload_full_url: z.string().optional(),
  upload_param: z.string().default(''),
});

/** A `source` is a whole address, or the parameter of one. */
export async function* download(
  server: Server,
  { source, secret }: Attachment,
  signal: AbortSignal,
): AsyncGenerator<Uint8Array> {
  const query = new URLSearchParams({ encrypted_query_param: source }).toString();
  const url = /^https?:\/\//.test(source) ? source : `${CDN_URL}/download?${query}`;
  const decipher = secret
    ? orUndecryptable(() => createDecipheriv(CIPHER, Buffer.from(secret, 'hex'), null))
    : undefined;
  for await (const chunk of readDownload(await reach(server, url, { signal })))
    yield decipher?.update(chunk) ?? chunk;
  if (decipher) yield orUndecryptable(() => decipher.final());
}

function orUndecryptable<T>(work: () => T): T {
  try {
    return work();
  } catch {
    throw new TransportError("The file's key does not decrypt it.", { isFinal: true });
  }
}

/** Gives the item that shows the file in a message. */
export async function upload(
  server: Server,
  user: string,
  { kind, name, bytes }: Exclude<Post, { kind: 'text' }>,
  signal: AbortSignal,
): Promise<object> {
  const key = randomBytes(16);
  const cipher = createCipheriv(CIPHER, key, null);
  const encrypted = Buffer.concat([cipher.update(bytes), cipher.final()]);
  const request = {
    filekey: randomBytes(16).toString('hex'),
    media_type: MEDIA_TYPE[kind],
    to_user_id: user,
    rawsize: bytes.length,
    rawfilemd5: createHash('md5').update(bytes).digest('hex'),
    filesize: encrypted.length,
    aeskey: key.toString('hex'),
    no_need_thumb: true,
  };
  const place = await callILink(server, 'getuploadurl', request, UploadPlace, signal);
  const query = new URLSearchParams({
    encrypted_query_param: place.upload_param,
    filekey: request.filekey,
  }).toString();
  const { status, headers, body } = await reach(
    server,
    place.upload_full_url || `${CDN_URL}/upload?${query}`,
    {
      method: 'POST',
      headers: { 'Content-Type': 'application/octet-stream' },
      body: encrypted,
      signal,
    },
  );
  await body?.cancel();
  const stored = headers.get('x-encrypted-param');
  if (status !== 200 || !stored) {
    const isFinal = status < 500 && status !== 429;
    throw new TransportError(`WeChat did not store the file (HTTP ${status}).`, { isFinal });
  }
  const media = { encrypt_query_param: stored, aes_key: btoa(request.aeskey), encrypt_type: 1 };
  return kind === 'picture'
    ? { type: ITEM.image, image_item: { media, mid_size: encrypted.length } }
    : { type: ITEM.file, file_item: { media, file_name: name, len: String(bytes.length) } };
}
