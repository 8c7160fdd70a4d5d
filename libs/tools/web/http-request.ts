import { z } from 'zod';
import type { Tool, ToolResult } from '#agent';
import { shorten } from '#base';
import { JsonObject } from '#protocol';
import { guardedFetch, type GuardedRequest, type Network } from '#sandbox';
import { defineTool, MAX_RESULT_CHARS } from '../define.js';
import { decodeBody } from './decode.js';
import { adviceFor, readBody, UNTRUSTED, USER_AGENT, WebUrl, withDeadline } from './download.js';

const DEFAULT_MS = 30_000;
const MAX_MS = 120_000;
const MAX_HEADER_CHARS = 4000;
const MAX_BODY_CHARS = MAX_RESULT_CHARS - MAX_HEADER_CHARS;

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

export function httpRequestTool(network: Network): Tool {
  const advice = adviceFor(network, 'It may have had its effect: check before you repeat it.');
  return defineTool({
    name: 'http_request',
    description: 'Send an HTTP request, and get the status, headers and body.',
    input: Input,
    readOnly: false,
    run: (input, { signal }) =>
      withDeadline(
        { ms: Math.min(input.timeoutMs ?? DEFAULT_MS, MAX_MS), signal, advice },
        (both) => send(network, input.url, requestOf(input, both)),
      ),
  });
}

function requestOf(input: z.infer<typeof Input>, signal: AbortSignal): GuardedRequest {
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
