// The section `mcp`, and the agent's rules for its tools.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { McpServers } from '#config';
import { type Approvals, ToolPattern } from '#protocol';
import { Entries, type Installation, parseEntry, readJsonFile } from './installation.js';
import type { Report } from './report.js';
import { section, takeName, toYaml } from './yaml.js';

const FILE = 'tools/mcp_tools.json';

const McpFile = z.object({ servers: Entries, tools: Entries });

const Texts = z.record(z.string(), z.string()).optional();

const Server = z.object({
  name: z.string(),
  command: z.string().optional(),
  args: z.array(z.string()).optional(),
  env: Texts,
  url: z.string().optional(),
  headers: Texts,
});

const Tool = z.object({ server: z.string(), tool: z.string(), enabled: z.boolean().default(true) });

export function convertMcp(
  { root, workspace }: Installation,
  report: Report,
): { lines: string[]; approvals: Approvals } {
  const path = join(workspace, FILE);
  const file = existsSync(path) ? report.attempt(FILE, () => readJsonFile(path, McpFile)) : null;
  const names = new Map<string, string>();
  const taken = new Set<string>();
  const servers: Record<string, object> = {};
  const approvals: Approvals = {};

  for (const [index, entry] of file?.servers.entries() ?? []) {
    report.attempt(`Server ${index + 1} of ${FILE}`, () => {
      const { name: given, url, headers, command, args, env } = parseEntry(Server, entry);
      const name = takeName(given, 'server', taken);
      // A relative path in a command starts where agent.cpp ran.
      const server = url ? { url, headers } : { command, args, env, cwd: root };
      parseEntry(McpServers, { ...servers, [name]: server });
      servers[name] = server;
      names.set(given, name);
      report.imported.push(`The MCP server ${name}`);
    });
  }
  for (const [index, entry] of file?.tools.entries() ?? []) {
    report.attempt(`Tool ${index + 1} of ${FILE}`, () => {
      const { server, tool, enabled } = parseEntry(Tool, entry);
      if (!names.has(server)) throw new Error(`its server, ${server}, was not imported`);
      const name = `mcp_${names.get(server)}_${tool.replace(/[^\w-]/gu, '_')}`;
      if (!ToolPattern.safeParse(name).success)
        throw new Error(`${name} is too long a name for a rule, so its calls will ask`);
      approvals[name] = enabled ? 'allow' : 'deny';
    });
  }
  return { lines: section('mcp', names.size > 0 ? toYaml(servers, 1) : []), approvals };
}
