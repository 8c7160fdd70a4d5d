import { z } from 'zod';
import type { JsonObject } from '#protocol';

export const MockRequest = z.object({
  id: z.union([z.number(), z.string()]).optional(),
  method: z.string().optional(),
  params: z
    .object({
      name: z.string().optional(),
      cursor: z.string().optional(),
      arguments: z.record(z.string(), z.unknown()).default({}),
      _meta: z
        .object({ progressToken: z.number().optional(), traceparent: z.string().optional() })
        .optional(),
    })
    .prefault({}),
});
export type MockRequest = z.infer<typeof MockRequest>;

type Send = (message: JsonObject) => void;

const PAGE = 2;

/**
 * One session of an MCP server whose tools do as their arguments say. It is written without the
 * SDK, which would refuse to misbehave.
 */
export function mockSession(id: string): (request: MockRequest, send: Send) => Promise<void> {
  const tools: unknown[] = ['whoami', 'answer', 'add', 'work', 'fail'].map((name) => ({
    name,
    inputSchema: { type: 'object' },
    annotations: { readOnlyHint: true },
  }));

  /** The calls that are held, by their progress token. */
  const held = new Map<number | undefined, () => void>();
  let cancelled = 0;

  /** `hold` makes a call wait. A later call sends `progress` for it, or lets it `finish`. */
  async function work(
    input: JsonObject,
    token: number | undefined,
    send: Send,
  ): Promise<JsonObject> {
    if (input.hold) await new Promise<void>((finish) => held.set(token, finish));
    for (const [progressToken, finish] of held) {
      const params = { progressToken, progress: 1 };
      if (input.progress) send({ method: 'notifications/progress', params });
      if (input.finish) finish();
    }
    return { result: { content: [{ type: 'text', text: `${cancelled} cancelled` }] } };
  }

  async function call({ params }: MockRequest, send: Send): Promise<JsonObject> {
    const { name, arguments: input, _meta: meta } = params;
    if (name === 'answer') return { result: input };
    if (name === 'fail') return { error: { code: -32001, message: 'out of order' } };
    if (name === 'add') {
      tools.push(input);
      send({ method: 'notifications/tools/list_changed' });
    }
    if (name === 'work') return work(input, meta?.progressToken, send);
    return { result: { content: [{ type: 'text', text: name === 'whoami' ? id : name }] } };
  }

  async function answer(request: MockRequest, send: Send): Promise<JsonObject> {
    if (request.method === 'tools/call') return call(request, send);
    if (request.method === 'ping') return { result: {} };
    if (request.method === 'initialize') {
      const serverInfo = { name: 'mock', version: '1' };
      return { result: { protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo } };
    }
    const end = Number(request.params.cursor ?? 0) + PAGE;
    const nextCursor = end < tools.length ? String(end) : undefined;
    return { result: { tools: tools.slice(end - PAGE, end), nextCursor } };
  }

  return async (request, send) => {
    if (request.method === 'notifications/cancelled') cancelled++;
    if (request.id === undefined) return;
    const emit: Send = (message) => send({ jsonrpc: '2.0', ...message });
    emit({ id: request.id, ...(await answer(request, emit)) });
  };
}
