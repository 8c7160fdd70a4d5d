import { endpointOf } from './endpoint.js';
import { asFailure, explain } from './failure.js';
import { Link } from './link.js';
import type { McpOptions, McpServers, Place } from './types.js';

export type McpCheck =
  | { server: string; ok: true; tools: number; warnings: string[] }
  | { server: string; ok: false; cause: string; remedy: string };

const HTTP_REMEDY = 'Check that the server is running, and that url is its MCP endpoint.';
const STDIO_REMEDY =
  'Run the command by hand. It gets only PATH, HOME and LANG, so put what else it needs in env.';

/** Connects to every server and lists its tools. A server in the sandbox runs in `place`. */
export function checkMcp(
  servers: McpServers,
  options: McpOptions,
  place: Place,
): Promise<McpCheck[]> {
  const checks = Object.entries(servers).map(async ([name, server]): Promise<McpCheck> => {
    const link = new Link(endpointOf(name, server, options, place), {}, 0);
    try {
      const { tools, warnings } = (await link.connect()).listing;
      return { server: name, ok: true, tools: tools.length, warnings };
    } catch (error) {
      const failure = asFailure(error);
      const remedy = failure.facts.remedy ?? ('url' in server ? HTTP_REMEDY : STDIO_REMEDY);
      return { server: name, ok: false, cause: explain(failure, server), remedy };
    } finally {
      await link.close();
    }
  });
  return Promise.all(checks);
}
