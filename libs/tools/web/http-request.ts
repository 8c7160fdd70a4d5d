import { z } from 'zod';
import type { ToolResult } from '#agent';
import { shorten } from '#base';
import { JsonObject } from '#protocol';
import { guardedFetch, type GuardedRequest, type Network } from '#sandbox';
import { defineBuiltIn, MAX_RESULT_CHARS } from '../define.js';
import { attemptRequest, decodeBody, readBody, UNTRUSTED, USER_AGENT, WebUrl } from './download.js';

const DEFAULT_MS = 30_000;
const MAX_MS = 120_000;
const MAX_HEADER_CHARS = 4000;
const MAX_BODY_CHARS = MAX_RESULT_CHARS - MAX_HEADER_CHARS;

const ADVICE = 'It may have had its effect: check before you repeat it.';

const Input = z.object({
  url: WebUrl,
  method: z.string().optional(),
  headers: z.record(z.string(), z.string()).optional(),
  body: z
    .union([z.string(), JsonObject])
    .optional()
    .describe('JSON, unless a header says otherwise'),
  timeoutMs: z.int().min(1).optional(),
});

export const httpRequestTool = defineBuiltIn({
  name: 'http_request',
  description: 'Send an HTTP request, and get the status, headers and body.',
  input: Input,
  kind: 'fetch',
  subject: 'url',
  isAvailable: ({ network }) => network.allow.length > 0,
  readOnly: false,
  run: (input, { network, signal }) =>
    attemptRequest(
      { ms: Math.min(input.timeoutMs ?? DEFAULT_MS, MAX_MS), signal, network, advice: ADVICE },
      (both) => send(network, input.url, toRequest(input, both)),
    ),
});

function toRequest(input: z.infer<typeof Input>, signal: AbortSignal): GuardedRequest {
  const body =
    (typeof input.body === 'object' ? JSON.stringify(input.body) : input.body) || undefined;
  const given = Object.entries(input.headers ?? {});
  const headers = {
    'user-agent': USER_AGENT,
    ...(body && { 'content-type': 'application/json' }),
    ...Object.fromEntries(given.map(([name, value]) => [name.toLowerCase(), value])),
  };
  return { method: input.method?.toUpperCase(), headers, body, signal };
}

async function send(network: Network, url: string, request: GuardedRequest): Promise<ToolResult> {
  const response = await guardedFetch(network, url, request);
  const { bytes, cut } = await readBody(response.body);
  const text = await decodeBody(bytes, response.headers.get('content-type') ?? '');
  const headers = [...response.headers].map(([name, value]) => `${name}: ${value}`).join('\n');
  const lines = [
    UNTRUSTED,
    `Status: ${response.status}`,
    `Headers:\n${shorten(headers, MAX_HEADER_CHARS)}`,
    `Body:\n${text === undefined ? '(not text)' : shorten(text, MAX_BODY_CHARS)}`,
  ];
  if (text === undefined || text.length > MAX_BODY_CHARS) {
    const size = `${cut ? 'over ' : ''}${bytes.length} bytes`;
    lines.push(`[The body has ${size}. To keep all of it, use sh and curl.]`);
  }
  return { status: response.status < 400 ? 'ok' : 'error', output: lines.join('\n') };
}
