// The process that parses one .msg file, given as its standard input.
import { readFileSync } from 'node:fs';
import msgreader, { type FieldsData } from '@kenjiuno/msgreader';
import { shorten } from '#base';
import { type Mail, MAX_MAIL_BYTES, type ParserReply } from '../mail.js';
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

  function render(fields: FieldsData): string {
    const { attachments = [] } = fields;
    const body = readBody(fields);
    const headers = formatHeaders(fields, importance.get(fields));
    spendText(body.text.length + headers.join().length);
    spendPart(attachments.length);
    return [
      ...headers,
      `Attachments: ${attachments.length || 'none'}`,
      ...attachments.map((part, index) => `  ${index + 1}. ${describeAttachment(part)}`),
      `--- Body (${body.kind}) ---`,
      body.text,
      ...attachments.flatMap(({ innerMsgContentFields: message }, index) =>
        message ? [`--- Attached message ${index + 1} ---`, render(message)] : [],
      ),
    ].join('\n');
  }

  const text = render(top);
  const attachments = (top.attachments ?? []).map((part, index) => {
    const isWanted = wanted === 'all' || wanted === String(index + 1);
    const content = isWanted && part.contentLength ? reader.getAttachment(part).content : undefined;
    spendBytes(content?.length ?? 0);
    return { name: readName(part), isMessage: Boolean(part.innerMsgContentFields), content };
  });
  return { text, attachments };
}

function readName(part: FieldsData): string {
  return cleanLine(part.fileName || part.fileNameShort || part.name);
}

function describeAttachment(part: FieldsData): string {
  const { contentLength = 0, attachMimeTag, attachmentHidden, innerMsgContentFields } = part;
  const facts = [`${contentLength} bytes`, cleanLine(attachMimeTag), attachmentHidden && 'inline'];
  const what = innerMsgContentFields ? 'a message, shown below' : facts.filter(Boolean).join(', ');
  return `${readName(part) || '(no name)'} (${what})`;
}

function budget(limit: number, refusal: string): (amount: number) => void {
  let left = limit;
  return (amount) => {
    left -= amount;
    if (left < 0) throw new UnreadableError(refusal);
  };
}

function formatHeaders(fields: FieldsData, importance: string | undefined): string[] {
  const recipients = (type: string): string =>
    (fields.recipients ?? [])
      .filter(({ recipType = 'to' }) => recipType === type)
      .map(({ name, smtpAddress, email }) => formatMailbox(name, smtpAddress || email))
      .join(', ');
  return Object.entries({
    Subject: cleanLine(fields.subject) || '(none)',
    From: formatMailbox(fields.senderName, fields.senderSmtpAddress || fields.senderEmail),
    To: recipients('to'),
    Cc: recipients('cc'),
    Bcc: recipients('bcc'),
    Sent: fields.clientSubmitTime,
    Received: fields.messageDeliveryTime,
    Importance: importance,
    'Message-ID': fields.messageId,
  }).flatMap(([name, value]) => (value ? [`${name}: ${cleanLine(value)}`] : []));
}

function formatMailbox(name: string | undefined, address: string | undefined): string {
  const [who, where] = [cleanLine(name), cleanLine(address)];
  return who && where && who !== where ? `${who} <${where}>` : who || where;
}

/** A line break in a subject must not pass for another header. */
function cleanLine(text = ''): string {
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
