// Tells a caller how errand is set up. Each field is chosen by name, so that no secret gets out.
import { approvalUnder, namesBinding, strictest, type Tool } from '#agent';
import type { Agent, ApiKey, LiveConfig, Settings } from '#config';
import { findApi, resolveModel } from '#models';
import {
  type AgentDetails,
  Limits,
  type McpServerInfo,
  type Policy,
  Refusal,
  type ShownConfig,
  type ToolInfo,
} from '#protocol';
import { DELEGATE_TOOL, listBuiltIns, listFolderTools, mcpToolPrefix, skillTools } from '#tools';
import { configuredModels } from './models.js';
import { buildPolicy, mayMatch, mayUse, usableAgents } from './permissions.js';
import { DELEGATE } from './prompts.js';
import { maxCommandSeconds } from './shell.js';
import { findTranscriber } from './transcription.js';

const MODEL_SETTINGS = [
  'model',
  'routing',
  'code_model',
  'chat_model',
  'vision_model',
  'transcribe_model',
  'context_tokens',
  'model_first_token_seconds',
  'model_idle_seconds',
  'sandbox',
  'agents_dir',
  'tools_dir',
  'skills_dir',
  'max_log_mb',
] as const;

const SERVICE_SETTINGS = [
  'public_url',
  'data',
  'retention',
  'min_free_mb',
  'concurrency',
  'log_level',
] as const;

/** A local folder has no keys, and no queue to delegate through. */
type Place = 'service' | 'local';

export function describeConfig(settings: Settings, place: Place): ShownConfig {
  const names = [...MODEL_SETTINGS, ...(place === 'service' ? SERVICE_SETTINGS : [])];
  return {
    settings: Object.fromEntries(
      names.flatMap((name) => (settings[name] === undefined ? [] : [[name, settings[name]]])),
    ),
    providers: Object.entries(settings.providers).map(([name, provider]) => ({
      name,
      origin: new URL(provider.url).origin,
      api: findApi(provider),
      has_key: provider.key !== undefined,
      max_concurrent: provider.max_concurrent ?? null,
    })),
    models: [...new Set(configuredModels(settings))].map((name) => {
      const { provider, id, context_tokens, fallback, price } = resolveModel(settings, name);
      return {
        name,
        provider,
        id,
        context_tokens: context_tokens ?? settings.context_tokens ?? null,
        fallback,
        price: price ? { input: price.input, output: price.output } : null,
      };
    }),
  };
}

/** An agent that the key may not use is not found, as it is not listed. */
export function describeAgent(
  config: LiveConfig,
  key: Pick<ApiKey, 'agents'>,
  name: string,
  place: Place,
): AgentDetails {
  const agent = usableAgents(config, key).find((other) => other.name === name);
  if (!agent) throw new Refusal('not_found', 'There is no such agent.');
  const settings = config.settings();
  const policy = buildPolicy(settings, agent, {});
  return {
    name,
    description: agent.description ?? null,
    model: agent.model ?? null,
    escalate: agent.escalate ?? [],
    limits: Limits.parse(agent.limits),
    approvals: policy.agent,
    network: agent.network,
    tools: listTools(settings, agent, policy, place),
    mcp_servers: listMcpServers(settings, agent, policy),
  };
}

function listTools(settings: Settings, agent: Agent, policy: Policy, place: Place): ToolInfo[] {
  const usable = agent.tools ?? ['*'];
  const limits = Limits.parse(agent.limits);
  const grant = { capsCommands: agent.limits.command_seconds !== undefined, ancestors: [] };
  const builtIns = listBuiltIns({
    commandSeconds: limits.command_seconds,
    maxCommandSeconds: maxCommandSeconds({ limits, grant }),
    network: { allow: agent.network },
    searchUrl: settings.search_url,
    transcribe: findTranscriber(settings),
  });
  const skills = skillTools(settings.skills_dir, { pathInside: (path) => path }).tools;
  const mayDelegate = place === 'service' && usable.includes(DELEGATE_TOOL);
  const delegate = mayDelegate ? [{ name: DELEGATE_TOOL, description: DELEGATE.description }] : [];

  const describe = (
    { name, description, kind = 'other' }: Pick<Tool, 'name' | 'description' | 'kind'>,
    source: ToolInfo['source'],
  ): ToolInfo => {
    const approval = strictest(namesBinding(name).map((bound) => approvalUnder(policy, bound)));
    return { name, description, source, kind, approval };
  };
  return [
    ...[...builtIns, ...skills, ...delegate].map((tool) => describe(tool, 'built_in')),
    ...listFolderTools(settings.tools_dir).map((tool) => describe(tool, 'folder')),
  ]
    .filter(({ name }) => mayUse(usable, grant, name))
    .toSorted((a, b) => (a.name < b.name ? -1 : 1));
}

/** Their tools are left out, because only a worker connects to them. */
function listMcpServers({ mcp }: Settings, agent: Agent, policy: Policy): McpServerInfo[] {
  return Object.entries(mcp).flatMap(([name, server]) => {
    const prefix = mcpToolPrefix(name, server);
    if (agent.tools?.every((pattern) => !mayMatch(pattern, prefix))) return [];
    return {
      name,
      transport: 'url' in server ? 'http' : 'stdio',
      scope: server.scope,
      tool_prefix: prefix,
      approval: approvalUnder(policy, prefix),
    };
  });
}
