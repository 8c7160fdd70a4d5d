// The process that parses one .msg file, given as its standard input.
import { readFileSync } from 'node:fs';
import msgreader, { type FieldsData } from '@kenjiuno/msgreader';
import { shorten } from '#base';
import { type Attachment, type Mail, MAX_MAIL_BYTES, type ParserReply } from '../mail.js';
import { readBody } from './body.js';
import { findStringCharset } from './encodings.js';

const MAX_TEXT_CHARS = 4_000_000;
const MAX_HEADER_CHARS = 4000;
const MAX_ATTACHMENTS = 2000;
const IMPORTANCE_TAG = 0x0017_0003;
const IMPORTANCE = ['low', undefined, 'high'];

/** Its message says why, to the model. */
class UnreadableError extends Error {}

function parseMail(bytes: Buffer, wanted: string | undefined): Mail {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const probe = new msgreader.default(view).getFileData();
  if (probe.error) throw new UnreadableError('it is of another format');

  // Only a first reading tells the encoding of the 8-bit strings.
  const importance = new Map<FieldsData, string | undefined>();
  const reader = new msgreader.default(view);
  reader.parserConfig = {
    ansiEncoding: findStringCharset(probe),
    propertyObserver(fields, tag, raw) {
      if (tag === IMPORTANCE_TAG) importance.set(fields, IMPORTANCE[raw?.[0] ?? 1]);
    },
  };
  const top = reader.getFileData();
  // Old Word and Excel files have the same container.
  if (!(top.messageClass ?? top.subject ?? top.body))
    throw new UnreadableError('it holds no message');

  // Parts can share their bytes, so a small file can describe a huge message.
  const spendText = budget(MAX_TEXT_CHARS, 'it has over 4 million characters of text');
  const spendBytes = budget(MAX_MAIL_BYTES, 'its attachments are over 100 MB');
  const spendPart = budget(MAX_ATTACHMENTS, `it has over ${MAX_ATTACHMENTS} attachments`);

  function readMessage(fields: FieldsData): Mail {
    const body = readBody(fields);
    const headers = readHeaders(fields, importance.get(fields));
    spendText(body.text.length + headers.join().length);
    const attachments = (fields.attachments ?? []).map((part, index) =>
      readAttachment(part, fields === top && (wanted === 'all' || wanted === String(index + 1))),
    );
    return { headers, body, attachments };
  }

  function readAttachment(part: FieldsData, withContent: boolean): Attachment {
    spendPart(1);
    const size = part.contentLength ?? 0;
    const content = withContent && size > 0 ? reader.getAttachment(part).content : undefined;
    spendBytes(content?.length ?? 0);
    return {
      name: oneLine(part.fileName || part.fileNameShort || part.name),
      size,
      type: oneLine(part.attachMimeTag),
      inline: part.attachmentHidden === true,
      message: part.innerMsgContentFields && readMessage(part.innerMsgContentFields),
      content,
    };
  }

  return readMessage(top);
}

function budget(limit: number, refusal: string): (amount: number) => void {
  let left = limit;
  return (amount) => {
    left -= amount;
    if (left < 0) throw new UnreadableError(refusal);
  };
}

function readHeaders(fields: FieldsData, importance: string | undefined): Mail['headers'] {
  const recipients = (type: string): string =>
    (fields.recipients ?? [])
      .filter(({ recipType = 'to' }) => recipType === type)
      .map(({ name, smtpAddress, email }) => formatMailbox(name, smtpAddress || email))
      .join(', ');
  return Object.entries({
    Subject: oneLine(fields.subject) || '(none)',
    From: formatMailbox(fields.senderName, fields.senderSmtpAddress || fields.senderEmail),
    To: recipients('to'),
    Cc: recipients('cc'),
    Bcc: recipients('bcc'),
    Sent: fields.clientSubmitTime,
    Received: fields.messageDeliveryTime,
    Importance: importance,
    'Message-ID': fields.messageId,
  }).flatMap(([name, value]): Mail['headers'] => (value ? [[name, oneLine(value)]] : []));
}

function formatMailbox(name: string | undefined, address: string | undefined): string {
  const [who, where] = [oneLine(name), oneLine(address)];
  return who && where && who !== where ? `${who} <${where}>` : who || where;
}

/** A line break in a subject must not pass for another header. */
function oneLine(text = ''): string {
  return shorten(text.replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, ' ').trim(), MAX_HEADER_CHARS);
}

function reply(): ParserReply {
  try {
    return { mail: parseMail(readFileSync(0), process.argv[2]) };
  } catch (error) {
    return { problem: error instanceof UnreadableError ? error.message : 'it is damaged' };
  }
}

process.send?.(reply());
