// `POST /mcp`. Each request gets a server of its own, so any process can take the next one.
import { isIP } from 'node:net';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { z } from 'zod';
import { onAbort } from '#base';
import { type JsonObject, Refusal } from '#protocol';
import type { Door } from '../door/index.js';
import { readBody } from '../door/json-rpc.js';
import { INSTRUCTIONS } from './prompts.js';
import { openTaskStore } from './tasks.js';
import { registerTools } from './tools.js';

const POLL_INTERVAL_MS = 1000;
/** A reader that takes nothing for this long is dropped. */
const STALL_MS = 30_000;

const Cancel = z.union([
  z.object({ method: z.literal('tasks/cancel') }),
  z.object({
    method: z.literal('tools/call'),
    params: z.object({ name: z.literal('cancel_job') }),
  }),
]);

export interface McpHost {
  /** errand's own. */
  version: string;
  /** The origins of the pages that may call, beside errand's own address. `*` is any. */
  origins: string[];
  /** How long an ended job is kept. */
  retentionSeconds: number;
}

/** Whether a request cancels a job, which a key may do even when it is over its limits. */
export function isCancel(body: JsonObject): boolean {
  return Cancel.safeParse(body).success;
}

export async function answerMcp(door: Door, host: McpHost): Promise<void> {
  const { request, response, signal } = door;
  requireKnownOrigin(request.headers, host.origins);
  const { body, bytes } = await readBody(door);

  const handler = createMcpHandler(async () => {
    const ttlMs = host.retentionSeconds * 1000;
    const tasks = new TasksExtension(
      openTaskStore(door, { ttlMs, pollIntervalMs: POLL_INTERVAL_MS }),
    );
    const server = new McpServer(
      { name: 'errand', version: host.version },
      {
        instructions: INSTRUCTIONS,
        capabilities: { tools: { listChanged: false } },
        extensions: [tasks],
      },
    );
    await registerTools(server, { door, tasks, bodyBytes: bytes });
    return server;
  });
  // A tool ends its own wait, and answers with the job. A subscription has no end of its own.
  if (body.method === 'subscriptions/listen') onAbort(signal, () => void handler.close());
  response.setTimeout(STALL_MS, () => response.writableNeedDrain && response.destroy());
  await toNodeHandler(handler)(request, response, body);
}

/** A page whose name has been pointed at this server has that name as its host too, so names do not count. */
function requireKnownOrigin({ origin, host }: Door['request']['headers'], allowed: string[]): void {
  if (origin === undefined || allowed.includes(origin) || allowed.includes('*')) return;
  const page = URL.canParse(origin) ? new URL(origin) : undefined;
  const name = page?.hostname.replace(/^\[|\]$/g, '') ?? '';
  if (page?.host === host && (name === 'localhost' || isIP(name))) return;
  const message = 'This Origin is not that of ERRAND_PUBLIC_URL, nor in ERRAND_CORS_ORIGINS.';
  throw new Refusal('forbidden', message, 'Origin');
}
