// A client's message as the fields of a job.
import { createHash } from 'node:crypto';
import type { Message, SendMessageRequest } from '@a2a-js/sdk';
import { ContentTypeNotSupportedError } from '@a2a-js/sdk/errors';
import { z } from 'zod';
import { canonicalJson } from '#base';
import {
  detectImageType,
  InputFile,
  JobRequest,
  parseField,
  parseRequest,
  Refusal,
  SessionName,
  WorkspacePath,
} from '#protocol';
import { CONTEXT_ID, MESSAGE_ID } from './task.js';

const MAX_PARTS = 1000;

const Id = z.string().max(512);
const Base64 = z
  .string()
  .refine(
    (content) => InputFile.safeParse({ path: 'part', content, encoding: 'base64' }).success,
    'is not valid base64',
  );

/** The SDK turns a value of any type into text or bytes, so these are checked first. `file` is of 0.3. */
export const SentParams = z.object({
  message: z
    .object({
      messageId: Id.nullish(),
      contextId: Id.nullish(),
      taskId: Id.nullish(),
      parts: z
        .array(
          z.object({
            text: z.string().nullish(),
            raw: Base64.nullish(),
            filename: z.string().nullish(),
            file: z.object({ bytes: Base64.nullish() }).nullish(),
          }),
        )
        .min(1)
        .max(MAX_PARTS),
    })
    .optional(),
});

export interface Content {
  texts: string[];
  data: unknown[];
  files: { path: string; bytes: Buffer }[];
  /** Data URLs of the images that have no filename, which the model is shown. */
  images: string[];
}

export function readContent({ parts }: Message): Content {
  const content: Content = { texts: [], data: [], files: [], images: [] };
  for (const [index, { content: part, filename }] of parts.entries()) {
    const field = `message.parts[${index}]`;
    if (!part) throw new Refusal('invalid_request', `${field}: needs text, raw or data`, field);
    if (part.$case === 'url')
      throw new ContentTypeNotSupportedError(`${field}: errand fetches no url. Send it as raw`);
    if (part.$case === 'text') content.texts.push(part.value);
    else if (part.$case === 'data') content.data.push(part.value);
    else if (!filename && detectImageType(part.value.toString('latin1', 0, 12)))
      content.images.push(`data:image/any;base64,${part.value.toString('base64')}`);
    else {
      const path = parseField(`${field}.filename`, WorkspacePath, filename || `part-${index}`);
      content.files.push({ path, bytes: part.value });
    }
  }
  return content;
}

/** What the model reads of a message. */
export function toPrompt({ texts, data, files, images }: Content): string {
  return [
    ...texts,
    ...data.map((value) => JSON.stringify(value)),
    ...files.map(({ path }) => `[Attached: ${path}]`),
    ...images.map(() => '[Attached: an image]'),
  ].join('\n');
}

/** A context is the session of its name, or of its hash if it cannot be a name. */
export function toSession(contextId: string): string {
  return SessionName.safeParse(contextId).data ?? `a2a-${hash(contextId)}`;
}

/** The same for a message that is sent again. Its id alone will not do, since clients reuse ids. */
export function identify(agent: string, { message, metadata }: SendMessageRequest): string {
  const parts = message?.parts.map(({ content, ...part }) => ({
    ...part,
    content: content?.$case === 'raw' ? hash(content.value) : content,
  }));
  return `a2a-${hash(canonicalJson({ agent, metadata, message: { ...message, parts } }))}`;
}

const Taken = z.never({ error: 'comes from the message or its address' }).optional();
const GivenFields = z.object({
  metadata: z.object({
    errand: JobRequest.extend({ prompt: Taken, agent: Taken, origin: Taken }),
  }),
});

/** `metadata.errand` has any further fields. It may be the request's, or the message's. */
export function toJobRequest(
  agent: string,
  message: Message,
  metadata: SendMessageRequest['metadata'],
): z.input<typeof JobRequest> {
  const errand: unknown = metadata?.errand ?? message.metadata?.errand ?? {};
  const fields = parseRequest(GivenFields, { metadata: { errand } }).metadata.errand;
  const { messageId, contextId } = message;
  const session = contextId ? toSession(contextId) : fields.session;
  if (fields.session !== undefined && fields.session !== session) {
    const param = 'metadata.errand.session';
    throw new Refusal('invalid_request', `${param}: differs from the contextId`, param);
  }
  const content = readContent(message);
  const files = content.files.map(({ path, bytes }): InputFile => {
    return { path, content: bytes.toString('base64'), encoding: 'base64' };
  });
  return {
    ...fields,
    agent,
    session,
    prompt: toPrompt(content),
    files: [...fields.files, ...files],
    images: [...fields.images, ...content.images],
    metadata: {
      ...fields.metadata,
      [MESSAGE_ID]: messageId,
      ...(contextId && contextId !== session && { [CONTEXT_ID]: contextId }),
    },
  };
}

function hash(content: string | Buffer): string {
  return createHash('sha256').update(content).digest('hex').slice(0, 32);
}
