import { z } from 'zod';
import { type Log, toToolSpec, type Tool } from '#agent';
import { oneLine, shorten } from '#base';
import { searchPassages } from '#memory';
import { defineTool } from '../define.js';
import { isMcpTool } from '../mcp/names.js';

export const FIND_TOOL = 'find_tools';

const MAX_FOUND = 5;
/** OpenAI refuses a request with over 128. */
const MAX_LOADED = 120;
const MAX_HINT_CHARS = 400;

const Input = z.object({ query: z.string().max(1000).describe('Keywords or a name') });

/** Offers the tools that it finds from the next request on. */
export function findToolsTool(hidden: Tool[], log: Log): Tool {
  return defineTool({
    name: FIND_TOOL,
    description: `Load more tools. There are: ${summarizeNames(hidden)}`,
    input: Input,
    kind: 'search',
    readOnly: true,
    async run({ query }) {
      const words = new Set(query.split(/[^\w-]+/));
      const passages = hidden.map(({ name, description }) => ({
        label: name,
        text: `${name} ${description}`,
      }));
      const named = hidden.filter(({ name }) => name.includes('_') && words.has(name));
      const best = named.length > 0 ? [] : await searchPassages(passages, query, MAX_FOUND);
      const found = [
        ...named,
        ...best.flatMap(({ label }) => hidden.filter(({ name }) => name === label)),
      ];
      if (found.length === 0) return { output: 'No tool matches. Try other words, or use sh.' };

      const isNew = ({ name }: Tool): boolean =>
        !log.state.tools.some((tool) => tool.name === name);
      const tools = found.filter(isNew).map(toToolSpec);
      if (log.state.tools.length + tools.length > MAX_LOADED) {
        throw new Error(`a job can load at most ${MAX_LOADED} tools. Use those that you have.`);
      }
      const data = { reason: 'tools_loaded' } as const;
      if (tools.length > 0) log.append({ type: 'context.changed', data, private: { tools } });
      const lines = found.map(({ name, description }) => `${name}: ${oneLine(description, 160)}`);
      return { output: `You can now call:\n${lines.join('\n')}` };
    },
  });
}

/** Families such as `git_*` and `mcp_docs_*` count as one name, and the operator's come first. */
function summarizeNames(tools: Tool[]): string {
  const names = tools.map(({ name }) => /^(mcp_[^_]+|git)_/.exec(name)?.[0].concat('*') ?? name);
  const mcpFirst = [...names.filter(isMcpTool), ...names];
  return shorten([...new Set(mcpFirst)].join(', '), MAX_HINT_CHARS);
}
