import { createHash } from 'node:crypto';
import type { Approvals } from '#protocol';
import type { McpServer, McpServers } from './types.js';

const MAX_NAME_CHARS = 64;
const HASH_CHARS = 8;

export function isMcpTool(name: string): boolean {
  return name.startsWith('mcp_');
}

export function mcpToolPrefix(name: string, { bare }: McpServer): string {
  return bare ? 'mcp_' : `mcp_${name}_`;
}

/**
 * The default rules. A tool belongs to the server with the longest prefix of its name (see
 * `nameTools`), so the most exact of these patterns is always its own server's.
 */
export function mcpApprovals(servers: McpServers): Approvals {
  const rules: Approvals = { 'mcp_*': 'ask' };
  for (const [name, server] of Object.entries(servers)) {
    rules[`${mcpToolPrefix(name, server)}*`] = server.approval;
  }
  return rules;
}

/** Gives each of a server's tools a name that models accept and that no other tool has. */
export function nameTools<T extends { name: string }>(
  tools: T[],
  prefix: string,
  allPrefixes: string[],
): Map<string, T> {
  const longer = allPrefixes.filter((other) => other.length > prefix.length);
  const isForeign = (name: string): boolean => longer.some((other) => name.startsWith(other));
  const wishes = tools.map((tool) => {
    const safe = tool.name.replace(/[^\w-]/gu, '_');
    // `v2_find` of the server `docs` must not pass for `find` of `docs_v2`.
    return { tool, wish: isForeign(`${prefix}${safe}_`) ? `${prefix}_${safe}` : prefix + safe };
  });
  const demand = new Map<string, number>();
  for (const { wish } of wishes) demand.set(wish, (demand.get(wish) ?? 0) + 1);

  return new Map(
    wishes.map(({ tool, wish }) => {
      const isOwn = wish === prefix + tool.name || demand.get(wish) === 1;
      if (isOwn && wish.length <= MAX_NAME_CHARS) return [wish, tool];
      const hash = createHash('sha256').update(tool.name).digest('hex').slice(0, HASH_CHARS);
      return [`${wish.slice(0, MAX_NAME_CHARS - HASH_CHARS - 1)}_${hash}`, tool];
    }),
  );
}
