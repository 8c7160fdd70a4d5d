import { RECALL_TOOL, RESULT_TOOL, type Run, type RunState, toToolSpec, type Tool } from '#agent';
import type { Agent, Settings } from '#config';
import type { MemoryFolder } from '#memory';
import type { JobInput } from '#protocol';
import {
  BUILT_IN_NAMES,
  DELEGATE_TOOL,
  FIND_TOOL,
  findToolsTool,
  isMcpTool,
  mcpToolPrefix,
  recallTool,
  type Sibling,
} from '#tools';
import { type Children, delegateTool, MAX_DEPTH } from './delegate.js';
import type { Environment } from './environment.js';
import { disableForDryRun, guardDisk, guardServers } from './guards.js';
import { createInstalledTools, createRequestedTools } from './job-tools.js';
import { maskTool, refuseMasks, showsMask } from './mask.js';
import { buildPolicy, hasTightened, mayMatch, mayUse, usableTools } from './permissions.js';
import { LOW_ON_DISK, MCP_STATE_LOST } from './prompts.js';
import { guardProtectedFiles } from './protect.js';
import type { Services } from './services.js';
import type { KnownTools } from './tool-rules.js';

/** Beyond this many MCP or folder tools, they load on demand. */
const MAX_OFFERED = 20;

interface Toolbox extends Required<Pick<Run, 'findTool' | 'beforeStep'>> {
  /** Takes in what MCP servers have changed. Gives the tools that are offered without a search. */
  refresh: () => Promise<Tool[]>;
  /** Every tool as of the last `refresh`, also those that the job may not use. */
  listKnown: () => KnownTools;
  /** What the MCP servers that the job may use say on how to use them. */
  serverInstructions: () => string;
  /** Whether a process that has state is running: an MCP server's, or one of the model's. */
  holdsState: () => Promise<boolean>;
  /** Starts the shell's sandbox ahead of its first command, if the job can run one. */
  warmUp: () => void;
  /** Ends the model's processes, so that none can take part in the check. */
  stopForCheck: () => Promise<void>;
  close: () => Promise<void>;
}

export interface ToolboxOptions extends Pick<Run, 'log' | 'signal'> {
  /** Jobs of one key share MCP connections. */
  key: string;
  input: JobInput;
  /** Lists the key's other sessions. */
  siblings: () => Promise<Sibling[]>;
  /** Without a queue, a job cannot delegate. */
  children?: Children;
}

export function openToolbox(
  services: Pick<Services, 'config' | 'models' | 'sandbox' | 'mcp' | 'warnOnce'>,
  { key, input, siblings, children, log, signal }: ToolboxOptions,
  { agent, environment, memory }: { agent: Agent; environment: Environment; memory: MemoryFolder },
): Toolbox {
  const { shell, disk, mask } = environment;
  const { config } = services;
  const { workspace } = shell;
  const mayCopyMask = mask !== undefined || showsMask(memory.messages);
  const network = { allow: agent.network, key };
  const usable = usableTools(agent, log.state);
  const { defaults } = buildPolicy(config.settings(), agent, input.approvals);
  const isUsable = ({ name }: Tool): boolean =>
    mayUse(usable, input.grant, name) && !hasTightened(log.state, defaults, name);

  const job = { input, log, network, memoryPath: memory.path };
  const { core, onDemand, operator, jobShell } = createInstalledTools(services, environment, job);
  if (children && usable.includes(DELEGATE_TOOL) && input.grant.ancestors.length < MAX_DEPTH) {
    core.push(delegateTool({ config, agent, input, workspace, disk, children, log, signal }));
  }
  const requested = createRequestedTools(input, key);
  const isShadowed = ({ name }: Tool): boolean => requested.some((tool) => tool.name === name);
  const recall = recallTool(key, memory, log, agent.recall === 'key' ? siblings : undefined);
  const offersRecall =
    agent.recall === 'key' || memory.position.archived || usable.includes(RECALL_TOOL);

  const wanted = (prefix: string): boolean => usable.some((pattern) => mayMatch(pattern, prefix));
  const sandbox = guardServers(services.sandbox, disk);
  const lease = services.mcp().lease({ key, sandbox, workspace, network, wanted });
  const protect = input.check?.protect.length
    ? guardProtectedFiles(environment, input.check, log)
    : undefined;
  let stateWasLost = hasUsedStatefulServer(log.state, config.settings());
  let tools: Tool[] = [];
  let offered: Tool[] = [];
  let lastListed: Tool[] | undefined;

  async function refresh(): Promise<Tool[]> {
    const listed = await lease.tools(signal);
    if (listed === lastListed) return offered;
    lastListed = listed;
    const added = [operator, listed].map((group) =>
      group.filter((tool) => isUsable(tool) && !isShadowed(tool)),
    );
    const all = [...core.filter(isUsable), ...onDemand.filter(isUsable), ...added.flat()];
    const deferred = new Set([...onDemand, ...listed.filter((tool) => tool.onDemand)]);
    const groups = added.map((group) => group.filter((tool) => !deferred.has(tool)));
    for (const tool of groups.filter(({ length }) => length > MAX_OFFERED).flat())
      deferred.add(tool);
    const hidden = all.filter((tool) => deferred.has(tool) && !usable.includes(tool.name));
    const finder = hidden.length > 0 ? [findToolsTool(hidden, log)] : [];
    const upFront = all.filter((tool) => !hidden.includes(tool));
    offered = [...upFront, ...finder, ...(offersRecall ? [recall] : []), ...requested];
    tools = [...all, ...finder, recall, ...requested];
    return offered;
  }

  return {
    findTool(name) {
      const tool = tools.find((other) => other.name === name);
      if (!tool || name === RESULT_TOOL) return tool;
      const guarded = input.dry_run ? disableForDryRun(tool) : guardDisk(tool, disk);
      const watched = protect?.(guarded) ?? guarded;
      const checked = mayCopyMask ? refuseMasks(watched, workspace) : watched;
      return mask ? maskTool(checked, mask) : checked;
    },
    refresh,
    listKnown() {
      const made = [...core, ...onDemand, ...operator, ...(lastListed ?? []), ...requested];
      const lacking = [...BUILT_IN_NAMES].filter((name) => !made.some((one) => one.name === name));
      const unlisted = Object.entries(config.settings().mcp)
        .map(([name, server]) => mcpToolPrefix(name, server))
        .filter((prefix) => !lastListed?.some(({ name }) => name.startsWith(prefix)));
      return {
        tools: [...made, ...lacking.map((name) => ({ name }))],
        mayMatchUnlisted: (pattern) => unlisted.some((prefix) => mayMatch(pattern, prefix)),
      };
    },
    serverInstructions: () => lease.instructions(tools),
    async beforeStep() {
      await refresh();
      for (const message of lease.takeWarnings()) {
        log.append({ type: 'warning', data: { code: 'mcp', message } });
      }
      for (const why of disk.takeStops()) {
        const message = LOW_ON_DISK.serversStopped(mask?.text(why) ?? why);
        log.append({ type: 'warning', data: { code: 'mcp', message } });
        log.append({
          type: 'context.changed',
          data: { reason: 'tool_state_lost' },
          private: { nudge: `[${message}]` },
        });
      }
      const lost = jobShell.takeNotice();
      if (lost) {
        log.append({ type: 'context.changed', data: { reason: 'tool_state_lost' }, private: lost });
      }
      announceChanges(log, tools, offered);
      if (stateWasLost) {
        log.append({
          type: 'context.changed',
          data: { reason: 'tool_state_lost' },
          private: { nudge: MCP_STATE_LOST },
        });
      }
      stateWasLost = false;
    },
    holdsState: async () => lease.holdsState() || jobShell.hasProcesses(),
    warmUp() {
      if (!input.dry_run && tools.some(({ name }) => name === 'sh')) jobShell.startAhead();
    },
    stopForCheck: () => jobShell.stopForCheck(),
    async close() {
      await Promise.all([lease.release(), jobShell.close()]);
    },
  };
}

/** Whether an earlier run of the job called an MCP server that lives only as long as one run. */
function hasUsedStatefulServer({ endedCalls }: RunState, { mcp }: Settings): boolean {
  const prefixes = Object.entries(mcp)
    .filter(([, { scope }]) => scope === 'job')
    .map(([name, server]) => mcpToolPrefix(name, server));
  return endedCalls.some(
    ({ call, status }) =>
      status !== 'denied' && prefixes.some((prefix) => call.name.startsWith(prefix)),
  );
}

/** Logs changes to MCP tools. Other tools stay as they were pinned, which keeps the prefix cache. */
function announceChanges(log: Run['log'], tools: Tool[], offered: Tool[]): void {
  const known = new Map(log.state.tools.map((spec) => [spec.name, JSON.stringify(spec)]));
  const changed = tools.filter((tool) => {
    if (!isMcpTool(tool.name) && (tool.name !== FIND_TOOL || known.has(FIND_TOOL))) return false;
    const before = known.get(tool.name);
    if (before === undefined) return offered.some(({ name }) => name === tool.name);
    return before !== JSON.stringify(toToolSpec(tool));
  });
  const withdrawn = [...known.keys()].filter((name) => !tools.some((tool) => tool.name === name));
  if (changed.length === 0 && withdrawn.length === 0) return;
  log.append({
    type: 'context.changed',
    data: { reason: 'tools_changed' },
    private: { tools: changed.map(toToolSpec), withdrawn },
  });
}
