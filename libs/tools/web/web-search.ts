import { z } from 'zod';
import { oneLine, parseJson } from '#base';
import { decodeText } from '#base/disk';
import { fetchUnguarded } from '#sandbox';
import { defineBuiltIn } from '../define.js';
import { attemptRequest, readBody, UNTRUSTED, USER_AGENT } from './download.js';

const ATTEMPT = { ms: 20_000, advice: 'Go on without a search, and tell the user that it failed.' };
const DEFAULT_RESULTS = 5;
const MAX_RESULTS = 10;
const MAX_FIELD_CHARS = 1000;
const HEADERS = { 'user-agent': USER_AGENT, accept: 'application/json' };

const Field = z
  .string()
  .transform((text) => oneLine(text, MAX_FIELD_CHARS))
  .catch('');

const Hit = z.object({ title: Field, url: Field, content: Field });
type Hit = z.infer<typeof Hit>;

const Answer = z.object({
  results: z.array(Hit),
  unresponsive_engines: z.array(z.unknown()).catch([]),
});

export const webSearchTool = defineBuiltIn({
  name: 'web_search',
  description: 'Search the web. Gives titles, URLs and excerpts.',
  input: z.object({
    query: z.string().trim().min(1).max(1000),
    maxResults: z.int().min(1).optional(),
  }),
  kind: 'search',
  isAvailable: ({ searchUrl }) => Boolean(searchUrl),
  readOnly: true,
  async run({ query, maxResults = DEFAULT_RESULTS }, context) {
    const results = await attemptRequest(ATTEMPT, context, (signal) =>
      search(context.searchUrl ?? '', query, signal),
    );
    const found = results
      .slice(0, Math.min(maxResults, MAX_RESULTS))
      .map(({ title, url, content }, index) => `${index + 1}. ${title}\n${url}\n${content}`.trim());
    const output = found.length
      ? [UNTRUSTED, ...found].join('\n\n')
      : `No results for ${JSON.stringify(query)}. Try other words.`;
    return { output, details: { count: found.length } };
  },
});

async function search(searchUrl: string, query: string, signal: AbortSignal): Promise<Hit[]> {
  const url = new URL(searchUrl);
  url.pathname = url.pathname.replace(/(\/search)?\/?$/, '/search');
  url.searchParams.set('q', query);
  url.searchParams.set('format', 'json');
  // No redirect is followed: a query such as "!!g words" makes SearXNG send one to another site.
  const response = await fetchUnguarded(url, { headers: HEADERS, signal });
  const { bytes } = await readBody(response.body);
  if (response.status === 403) {
    throw new Error('the search server answered 403; its search.formats must include json');
  }
  if (!response.ok) throw new Error(`the search server answered ${response.status}`);
  const answer = Answer.safeParse(parseJson(decodeText(bytes, 'utf-8'))).data;
  if (!answer) throw new Error("the search server's answer is not SearXNG's JSON");
  if (answer.results.length === 0 && answer.unresponsive_engines.length > 0) {
    throw new Error('nothing was found, and some search engines did not answer');
  }
  return answer.results;
}
