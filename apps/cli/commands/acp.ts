import { realpathSync } from 'node:fs';
import { mkdir, stat } from 'node:fs/promises';
import { isAbsolute, join, resolve } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { type Diff, type McpServer, ndJsonStream, RequestError } from '@agentclientprotocol/sdk';
import { removeTree } from '#base/disk';
import { ConfigError, type LiveConfig, readForeignAgentFile } from '#config';
import { type AcpHost, connectAcp } from '#facades/acp';
import { openLocal } from '#local';
import type { Call } from '#protocol';
import { BUILT_IN_FACTS, previewCall } from '#tools';
import { hasModelAtHand, MODEL_REMEDY } from '../install/model.js';
import { closeOnCleanup, onCleanup, stopRequested } from '../lifecycle.js';
import { type LocalSetup, watchLocalConfig, withSetup } from '../local/config.js';
import { openHost } from '../local/host.js';
import type { AcpFlags } from '../program.js';
import { readLocalSettings } from '../settings.js';
import { note, showWarning, warn } from '../terminal/output.js';
import { version } from '../version.js';

/** Even git's tools that only read ask, because git runs programs that a repository's config names. */
const ASKED = BUILT_IN_FACTS.filter(
  ({ asks, kind }) => asks || kind === 'edit' || kind === 'execute',
).map(({ name }) => name);
const MAX_SERVERS = 64;
const NAME_CHARS = 28;

/** `errand -acp`: serves one client on standard input and output, until it closes the input. */
export async function serveAcp(flags: AcpFlags): Promise<void> {
  const config = await openConfig(flags);
  const host = await openHost(config.settings());
  const shared = closeOnCleanup(host.openServices(sessionConfig(config, [], host.scratch)));

  const openSession: AcpHost['openSession'] = async (id, { cwd, mcpServers }) => {
    const workspace = await requireDirectory(cwd);
    const scratch = join(host.scratch, id);
    await mkdir(scratch);
    const services =
      mcpServers.length > 0
        ? host.openServices(sessionConfig(config, mcpServers, workspace))
        : shared;
    const errand = await openLocal({ services, workspace, scratch, forgetsCancelled: true });
    return {
      errand,
      preview: (call) => previewChange(call, workspace),
      async close() {
        await errand.close();
        await Promise.all([services !== shared && services.close(), removeTree(scratch)]);
      },
    };
  };

  const stream = ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin));
  const connection = connectAcp({ version, openSession, onWarning: showWarning }, stream);
  onCleanup(connection.closeSessions);
  note(`[acp] errand ${version} is ready`);
  await Promise.race([connection.closed, stopRequested()]);
}

/** Opens the user's configuration, with the agent file as its default agent. */
async function openConfig({ config: agentFile, sandbox }: AcpFlags): Promise<LiveConfig> {
  const settings = readLocalSettings({ sandbox });
  for (const warning of settings.warnings) warn(warning);
  const own = agentFile && readForeignAgentFile(resolve(agentFile), settings.lookUp, warn);
  // A client waits only a minute for its session, which is too short to download a model.
  if (!hasModelAtHand(settings)) throw new ConfigError(`No model is configured. ${MODEL_REMEDY}`);
  const config = await watchLocalConfig({ sandbox });
  return { ...config, agent: (name) => (name === 'default' && own) || config.agent(name) };
}

/** Adds the MCP servers that an editor passes. */
function sessionConfig(config: LiveConfig, servers: McpServer[], cwd: string): LiveConfig {
  if (servers.length > MAX_SERVERS) {
    throw new ConfigError(`A session takes at most ${MAX_SERVERS} MCP servers.`);
  }
  const mcp: LocalSetup['mcp'] = {};
  for (const server of servers) {
    const name = pickFreeName(server.name, [config.settings().mcp, mcp].flatMap(Object.keys));
    if ('command' in server) {
      const { command, args } = server;
      mcp[name] = { command, args, env: toRecord(server.env), cwd, sandbox: false };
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

async function requireDirectory(cwd: string): Promise<string> {
  const stats = isAbsolute(cwd) ? await stat(cwd).catch(() => undefined) : undefined;
  // The native realpath would turn a mapped drive into a network path, where cmd.exe cannot work.
  if (stats?.isDirectory()) return realpathSync(cwd);
  throw RequestError.invalidParams(undefined, 'cwd must be the absolute path of a directory');
}

/** There is no preview of a call that would fail, or that replaces a file that is not text. */
async function previewChange(call: Call, root: string): Promise<Diff | undefined> {
  const workspace = { root, staging: root, owner: undefined };
  const change = await previewCall(workspace, call).catch(() => undefined);
  return (
    change && { path: resolve(root, change.path), oldText: change.before, newText: change.after }
  );
}
