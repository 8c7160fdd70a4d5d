import {
  Client,
  type ClientOptions,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client';
import { onCleanup } from './basics.js';

export const MODERN: ClientOptions = { versionNegotiation: { mode: { pin: '2026-07-28' } } };

/** MCP's official client, connected to errand's own server. As it comes, it speaks 2025-11-25. */
export async function connectMcp(
  { url, secret }: { url: string; secret: string },
  options?: ClientOptions,
): Promise<Client> {
  const client = new Client({ name: 'test', version: '1' }, options);
  const requestInit = { headers: { Authorization: `Bearer ${secret}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL('/mcp', url), { requestInit }));
  onCleanup(() => client.close());
  return client;
}
