import { z } from 'zod';
import type { HistoryTurn } from '#protocol';
import type { Door } from '../door/index.js';
import { invalid, noResponse } from './errors.js';
import { readJob } from './follow.js';
import { readQuery, sendJson } from './http.js';
import { itemId, parseId } from './ids.js';
import type { Question } from './stretch.js';
import { loadRequest, toTerms } from './terms.js';

const PageQuery = z.object({
  limit: z.coerce.number().int().min(1).max(100).default(20),
  order: z.enum(['asc', 'desc']).default('desc'),
  after: z.string().optional(),
});

function toMessageItem({ role, text }: HistoryTurn): object {
  const part =
    role === 'user' ? { type: 'input_text', text } : { type: 'output_text', text, annotations: [] };
  return { type: 'message', role, status: 'completed', content: [part] };
}

function toAnswerItems({ id, output, isAllowed }: Question): object[] {
  if (isAllowed !== undefined)
    return [{ type: 'mcp_approval_response', approval_request_id: id, approve: isAllowed }];
  if (output === undefined) return [];
  return [{ type: 'function_call_output', call_id: id, output, status: 'completed' }];
}

/** A job's first response has its history and its prompt as input, and a later one has answers. */
async function readItems(door: Door, id: string): Promise<{ id: string }[]> {
  const position = parseId(id, 'resp');
  if (!position) throw noResponse();
  const { job, after } = position;
  const request = await loadRequest(door, 'responses', job);
  let items = [...request.history, { role: 'user', text: request.prompt } as const].map(
    toMessageItem,
  );
  if (after > 0) {
    const { stretches } = await readJob(door, { job, terms: toTerms('responses', request) });
    const before = [...stretches.values()].find(({ last, end }) => last?.id === after && !end);
    if (!before) throw noResponse();
    items = before.questions.flatMap(toAnswerItems);
  }
  return items.map((item, index) => ({ id: itemId('in', position, index), ...item }));
}

/** `GET /responses/{id}/input_items`. */
export async function listInputItems(door: Door, id: string): Promise<void> {
  const { limit, order, after } = readQuery(door.request, PageQuery);
  const items = await readItems(door, id);
  if (order === 'desc') items.reverse();
  const start = items.findIndex((item) => item.id === after) + 1;
  if (after !== undefined && start === 0) throw invalid('after', 'is no item of this response');
  const data = items.slice(start, start + limit);
  sendJson(door.response, {
    object: 'list',
    data,
    first_id: data[0]?.id ?? null,
    last_id: data.at(-1)?.id ?? null,
    has_more: start + limit < items.length,
  });
}
