import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { McpServer } from '@agentclientprotocol/sdk';
import { ConfigError, type LiveConfig, readForeignAgentFile, type Settings } from '#config';
import { BUILT_IN_FACTS } from '#tools';
import type { Defer } from '../../cleanup.js';
import { findLlama, locateModel } from '../../install/llama.js';
import { type LocalSetup, watchLocalConfig, withSetup } from '../../local/config.js';
import { hasProvider, MODEL_REMEDY } from '../../model.js';
import { type Flags, readLocalSettings } from '../../settings.js';
import { warn } from '../../terminal/output.js';

/** Even git's tools that only read ask, because git runs programs that a repository's config names. */
const ASKED = BUILT_IN_FACTS.filter(
  ({ asks, kind }) => asks || kind === 'edit' || kind === 'execute',
).map(({ name }) => name);
const MAX_SERVERS = 64;
const NAME_CHARS = 28;

/** The user's configuration, with the agent file as its default agent. */
export async function openAcpConfig(
  flags: Flags,
  agentFile: string | undefined,
  defer: Defer,
): Promise<LiveConfig> {
  const settings = readLocalSettings(flags);
  for (const warning of settings.warnings) warn(warning);
  const own = agentFile && readForeignAgentFile(resolve(agentFile), settings.lookUp, warn);
  if (!hasModelAtHand(settings)) throw new ConfigError(`No model is configured. ${MODEL_REMEDY}`);
  const config = await watchLocalConfig(flags, defer);
  return { ...config, agent: (name) => (name === 'default' && own) || config.agent(name) };
}

/** A client waits only a minute for its session, which is too short to download a model. */
function hasModelAtHand(settings: Settings): boolean {
  if (hasProvider(settings)) return true;
  return findLlama() !== undefined && existsSync(locateModel(settings.local_model).file);
}

/** Adds the MCP servers that an editor passes. */
export function sessionConfig(config: LiveConfig, servers: McpServer[], cwd: string): LiveConfig {
  if (servers.length > MAX_SERVERS) {
    throw new ConfigError(`A session takes at most ${MAX_SERVERS} MCP servers.`);
  }
  const mcp: LocalSetup['mcp'] = {};
  for (const server of servers) {
    const name = pickFreeName(server.name, [config.settings().mcp, mcp].flatMap(Object.keys));
    if ('command' in server) {
      const args = ['-c', 'cd "$0" && exec "$@"', cwd, server.command, ...server.args];
      mcp[name] = { command: '/bin/sh', args, env: toRecord(server.env), sandbox: false };
    } else if (server.type === 'http' && URL.canParse(server.url)) {
      mcp[name] = { url: server.url, headers: toRecord(server.headers) };
    } else {
      warn(
        `The MCP server ${server.name} is left out: it needs a command or a Streamable HTTP URL.`,
      );
    }
  }
  return withSetup(config, { asked: ASKED, yes: false, mcp });
}

/** An editor's names are free text, and errand's become part of tool names. */
function pickFreeName(wanted: string, taken: string[]): string {
  const words = wanted.slice(0, NAME_CHARS).match(/[A-Za-z0-9]+(-[A-Za-z0-9]+)*/g);
  const base = words?.join('_') ?? 'server';
  let name = base;
  for (let count = 2; taken.includes(name); count++) name = `${base}${count}`;
  return name;
}

function toRecord(pairs: { name: string; value: string }[]): Record<string, string> {
  return Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
}
