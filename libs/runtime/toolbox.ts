import { type Log, RECALL_TOOL, RESULT_TOOL, specOf, type Tool } from '#agent';
import type { Agent } from '#config';
import type { Folder } from '#memory';
import { DELEGATE_TOOL, FIND_TOOL, findToolsTool, isMcpTool, prefixOf, recallTool } from '#tools';
import { builtInTools } from './built-ins.js';
import { requestTools } from './caller-tools.js';
import { delegateTool, MAX_DEPTH } from './delegate.js';
import { guardDisk } from './disk-guard.js';
import { maskTool } from './mask.js';
import { hasTightened, mayUse, policyOf, usableTools } from './rights.js';
import type { RunOptions } from './run.js';
import type { Services } from './services.js';
import type { Bench } from './work.js';

/** Beyond this many MCP or folder tools, they load on demand. */
const MAX_OFFERED = 20;
const STATE_LOST =
  '[The job was paused, and the state that its MCP servers held, such as open pages, is gone.]';

export interface Toolbox {
  /** All that the job may call, as of the last `refresh`. */
  tools: () => Tool[];
  /** Takes in what MCP servers have changed. Gives the tools that are offered without a search. */
  refresh: () => Promise<Tool[]>;
  /** Brings what the model is offered up to date, and tells it what it has to know. */
  beforeStep: () => Promise<void>;
  holdsState: () => boolean;
  close: () => Promise<void>;
}

export function openToolbox(
  services: Services,
  options: RunOptions,
  { agent, folder, bench: { shell, mask } }: { agent: Agent; folder: Folder; bench: Bench },
): Toolbox {
  const { key, input, log, siblings, children, signal } = options;
  const usable = usableTools(agent, log);
  const { defaults } = policyOf(services.config.settings(), agent, input.approvals);
  const isUsable = ({ name }: Tool): boolean =>
    mayUse(usable, input, name) && !hasTightened(log, defaults, name);
  const { core, onDemand, own } = builtInTools(services, agent, shell);
  if (children && usable.includes(DELEGATE_TOOL) && input.grant.ancestors.length < MAX_DEPTH) {
    core.push(delegateTool(services, options, { agent, workspace: shell.workspace, children }));
  }
  const requested = requestTools(input);
  const isShadowed = ({ name }: Tool): boolean => requested.some((tool) => tool.name === name);
  const recall = recallTool(folder, log, agent.recall === 'key' ? siblings : undefined);
  const recalls =
    agent.recall === 'key' || folder.position.archived || usable.includes(RECALL_TOOL);
  const lease = services.mcp().lease({
    key,
    workspace: shell.workspace,
    network: { allow: agent.network },
    wanted: (prefix) => usable.some((pattern) => mayMatch(pattern, prefix)),
  });
  const stateful = Object.entries(services.config.settings().mcp)
    .filter(([, { scope }]) => scope === 'job')
    .map(([name, server]) => prefixOf(name, server));
  let stateWasLost = log.state.endedCalls.some(
    ({ call, status }) =>
      status !== 'denied' && stateful.some((prefix) => call.name.startsWith(prefix)),
  );
  let tools: Tool[] = [];
  let offered: Tool[] = [];
  let lastListed: Tool[] | undefined;

  async function refresh(): Promise<Tool[]> {
    const listed = await lease.tools(signal);
    if (listed === lastListed) return offered;
    lastListed = listed;
    const groups = [own, listed].map((group) =>
      group.filter((tool) => isUsable(tool) && !isShadowed(tool)),
    );
    const all = [...core.filter(isUsable), ...onDemand.filter(isUsable), ...groups.flat()];
    const few = new Set([...core, ...groups.filter(({ length }) => length <= MAX_OFFERED).flat()]);
    const hidden = all.filter((tool) => !few.has(tool) && !usable.includes(tool.name));
    const finder = hidden.length > 0 ? [findToolsTool(hidden, log)] : [];
    offered = [
      ...all.filter((tool) => !hidden.includes(tool)),
      ...finder,
      ...(recalls ? [recall] : []),
      ...requested,
    ];
    tools = [...all, ...finder, recall, ...requested].map((tool) => {
      if (tool.name === RESULT_TOOL) return tool;
      return maskTool(input.dry_run ? idle(tool) : guardDisk(tool, services.hasRoom), mask);
    });
    return offered;
  }

  return {
    tools: () => tools,

    refresh,
    async beforeStep() {
      await refresh();
      for (const message of lease.takeWarnings()) {
        log.append({ type: 'warning', data: { code: 'mcp', message } });
      }
      announceChanges(log, tools, offered);
      if (stateWasLost) {
        log.append({
          type: 'context.changed',
          data: { reason: 'tool_state_lost' },
          private: { nudge: STATE_LOST },
        });
      }
      stateWasLost = false;
    },
    holdsState: () => lease.holdsState(),
    close: () => lease.release(),
  };
}

/** Whether some name that starts with `prefix` can match the pattern. */
function mayMatch(pattern: string, prefix: string): boolean {
  const [head = '', ...rest] = pattern.split('*');
  return head.startsWith(prefix) || (rest.length > 0 && prefix.startsWith(head));
}

function idle(tool: Tool): Tool {
  const output = '[dry-run] Tool not executed.';
  return {
    ...tool,
    remote: undefined,
    readOnly: true,
    run: () => Promise.resolve({ status: 'ok', output, details: { dry_run: true } }),
  };
}

/** Only MCP tools change under a job. The rest stay as they were pinned, and the cache with them. */
function announceChanges(log: Log, tools: Tool[], offered: Tool[]): void {
  const known = new Map(log.state.tools.map((spec) => [spec.name, JSON.stringify(spec)]));
  const changed = tools.filter((tool) => {
    if (!isMcpTool(tool.name) && (tool.name !== FIND_TOOL || known.has(FIND_TOOL))) return false;
    const before = known.get(tool.name);
    if (before === undefined) return offered.some(({ name }) => name === tool.name);
    return before !== JSON.stringify(specOf(tool));
  });
  const withdrawn = [...known.keys()].filter((name) => !tools.some((tool) => tool.name === name));
  if (changed.length === 0 && withdrawn.length === 0) return;
  log.append({
    type: 'context.changed',
    data: { reason: 'tools_changed' },
    private: { tools: changed.map(specOf), withdrawn },
  });
}
