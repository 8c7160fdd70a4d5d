import { z } from 'zod';
import type { ToolResult } from '#agent';
import { shorten } from '#base';
import { guardedFetch, type Network } from '#sandbox';
import { defineBuiltIn, MAX_RESULT_CHARS } from '../define.js';
import { attemptRequest, decodeBody, readBody, UNTRUSTED, USER_AGENT, WebUrl } from './download.js';
import type { Page } from './readable.js';

const DEADLINE_MS = 30_000;
const DEFAULT_CHARS = 20_000;
const ERROR_PAGE_CHARS = 1000;
const MAX_TITLE_CHARS = 300;
const HEADERS = { 'user-agent': USER_AGENT, accept: 'text/html, text/*;q=0.9, */*;q=0.5' };

const ADVICE = 'Check the URL, or try another source.';

const Input = z.object({
  url: WebUrl,
  maxChars: z.int().min(1).optional(),
  offset: z.int().min(0).optional().describe('Characters to skip'),
});

export const fetchUrlTool = defineBuiltIn({
  name: 'fetch_url',
  description: 'Read a web page as text.',
  input: Input,
  kind: 'fetch',
  subject: 'url',
  isAvailable: ({ network }) => network.allow.length > 0,
  readOnly: true,
  run: (input, { network, signal }) =>
    attemptRequest({ ms: DEADLINE_MS, signal, network, advice: ADVICE }, (both) =>
      fetchPage(network, input, both),
    ),
});

async function fetchPage(
  network: Network,
  { url: wanted, maxChars = DEFAULT_CHARS, offset = 0 }: z.infer<typeof Input>,
  signal: AbortSignal,
): Promise<ToolResult> {
  const response = await guardedFetch(network, wanted, { headers: HEADERS, signal });
  const { ok, status, url } = response;
  const type = response.headers.get('content-type') ?? '';
  const body = await readBody(response.body);
  const source = await decodeBody(body.bytes, type);
  const end = offset + Math.min(maxChars, MAX_RESULT_CHARS);
  let page: Page = { title: '', text: source ?? '', partial: false };
  if (type ? /html/i.test(type) : /^\s*</.test(page.text)) {
    const { readPage } = await import('./readable.js');
    page = await readPage(page.text, { url, maxChars: end, signal });
  }

  if (!ok) {
    const problem = `Error: ${url} answered ${status}. ${ADVICE}`;
    const output = [problem, UNTRUSTED, shorten(page.text, ERROR_PAGE_CHARS)].join('\n');
    return { status: 'error', output };
  }
  if (source === undefined) {
    const output = `Error: ${url} is not text. Download it with sh and curl instead.`;
    return { status: 'error', output };
  }
  const lines = [UNTRUSTED, `URL: ${url}`];
  if (page.title) lines.push(`Title: ${shorten(page.title, MAX_TITLE_CHARS)}`);
  lines.push('', page.text.slice(offset, end).toWellFormed() || '(no text)');
  if (page.text.length > end) lines.push(`[More follows. Read on with offset ${end}.]`);
  else if (page.partial || body.cut) lines.push('[The rest is too large or too deep to read.]');
  return { status: 'ok', output: lines.join('\n') };
}
