import { lstatSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ConfigError } from '#config';
import { type Local, openLocal } from '#local';
import { BUILT_IN_FACTS } from '#tools';
import { closeOnCleanup } from '../../lifecycle.js';
import { type LocalSetup, watchLocalConfig, withSetup } from '../../local/config.js';
import { openHost } from '../../local/host.js';
import { type CsagentOptions, parseNumber } from './options.js';

const DEFAULT_MEMORY = 'agent_memory';
/** A memory folder's deepest files are `images/NAME`. */
const MEMORY_DEPTH = 2;
const MAX_ATTEMPTS = 100;
const MAX_RETRY_DELAY_MS = 60_000;

/** Opens the current directory with the memory folder of `--mem`, and starts all that it needs. */
export async function openDirectory(options: CsagentOptions): Promise<Local> {
  const memory = memoryFolder(options.mem);
  const setup = {
    asked: BUILT_IN_FACTS.filter(({ asks }) => asks).map(({ name }) => name),
    // A dry run needs no approval, because no tool runs.
    yes: options.yes ?? options.autoApprove ?? options.dryRun ?? false,
    mcp: parseMcpUrl(options.mcp ?? options.mcpUrl ?? options.settings.variable('CSAGENT_MCP_URL')),
    retry: {
      attempts: parseNumber('--max-retries', options.maxRetries, 1, MAX_ATTEMPTS),
      firstDelayMs: parseNumber('--retry-delay', options.retryDelay, 1, MAX_RETRY_DELAY_MS),
    },
  };
  const config = withSetup(await watchLocalConfig(options.settingFlags), setup);
  const { scratch, openServices } = await openHost(config.settings());
  const services = closeOnCleanup(openServices(config));
  return closeOnCleanup(await openLocal({ services, workspace: process.cwd(), memory, scratch }));
}

export function memoryFolder(given: string | undefined): string {
  const name = given?.replace(/(?<=.)[/\\]+$/, '').replace(/\.json$/i, '');
  // A stranger's link would choose where errand writes, and which files it sends to the model.
  const link = name ? undefined : findLink(DEFAULT_MEMORY, MEMORY_DEPTH);
  if (link) {
    throw new ConfigError(
      `${link} is a link. To follow it, give --mem ${DEFAULT_MEMORY}; or name another folder.`,
    );
  }
  return resolve(name || DEFAULT_MEMORY);
}

function findLink(path: string, depth: number): string | undefined {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (stats?.isSymbolicLink()) return path;
  // Hidden folders are the staging of other instances, and come and go.
  const names = stats?.isDirectory() && depth > 0 ? readdirSync(path) : [];
  return names
    .filter((name) => !name.startsWith('.'))
    .map((name) => findLink(join(path, name), depth - 1))
    .find(Boolean);
}

function parseMcpUrl(url: string | undefined): LocalSetup['mcp'] {
  if (!url) return {};
  if (!/^https?:\/\/[^/@]+(\/|$)/i.test(url) || !URL.canParse(url)) {
    throw new ConfigError('--mcp (CSAGENT_MCP_URL) must be an http(s) URL without a password.');
  }
  return { mcp: { url, headers: {}, bare: true } };
}
