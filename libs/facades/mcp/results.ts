import { isUtf8 } from 'node:buffer';
import type { CallToolResult } from '@modelcontextprotocol/server';
import { detectImageType, type ErrorBody, type Job, UNKNOWN_MEDIA_TYPE } from '#protocol';
import { describeJob } from './prompts.js';

export function toText(...texts: string[]): CallToolResult['content'] {
  return texts.map((text) => ({ type: 'text', text }));
}

export function toJobResult(job: Job, ...notes: string[]): CallToolResult {
  const isError = job.status === 'failed';
  return { content: toText(...describeJob(job), ...notes), structuredContent: job, isError };
}

export function toErrorResult({ error }: ErrorBody): CallToolResult {
  return { content: toText(error.message), structuredContent: { error }, isError: true };
}

/** Text where the bytes are certain to be that. Others come whole, so that none is changed. */
export function toBytesResult(bytes: Buffer, uri: string): CallToolResult {
  const head = bytes.toString('latin1', 0, 12);
  const image = detectImageType(head);
  if (image) {
    const data = bytes.toString('base64');
    return { content: [{ type: 'image', mimeType: `image/${image}`, data }] };
  }
  const wide = { '\xFF\xFE': 'utf-16le', '\xFE\xFF': 'utf-16be' }[head.slice(0, 2)];
  if (wide) return { content: toText(new TextDecoder(wide).decode(bytes)) };
  if (isUtf8(bytes) && !bytes.includes(0)) return { content: toText(bytes.toString()) };
  const resource = { uri, mimeType: UNKNOWN_MEDIA_TYPE, blob: bytes.toString('base64') };
  const note = `These ${bytes.length} bytes are not UTF-8 text, so they are attached.`;
  return { content: [...toText(note), { type: 'resource', resource }] };
}
