import { lstatSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ConfigError, type Settings } from '#config';
import { BUILT_IN_FACTS } from '#tools';
import { type LocalSetup, localSandboxMode } from '../../local/config.js';
import type { CsagentFlags } from '../../program.js';
import { type Flags, readLocalSettings } from '../../settings.js';
import { warn } from '../../terminal/output.js';

const DEFAULT_MEMORY = 'agent_memory';
/** A memory folder's deepest files are `images/NAME`. */
const MEMORY_DEPTH = 2;
const MAX_ATTEMPTS = 100;
const MAX_RETRY_DELAY_MS = 60_000;

/** CSAgent's flags and variables. */
export interface CsagentOptions extends LocalSetup {
  /** This path and `memory` are absolute. */
  workspace: string;
  memory: string;
  /** `--model`, which becomes the `model` of each job. */
  model: string | undefined;
  dryRun: boolean;
  distill: boolean;
  quiet: boolean;
  task: string | undefined;
  sandbox: Settings['sandbox'];
  host: string;
  port: number;
  apiKey: string | undefined;
}

export function toSettingFlags(flags: CsagentFlags): Flags {
  return {
    config: flags.config,
    host: flags.host,
    port: parseNumber('--port', flags.port, 0, 65_535)?.toString(),
    model_url: flags.endpoint ?? flags.modelUrl,
    model: flags.model,
    code_model: flags.codeModel,
    chat_model: flags.chatModel,
    vision_model: flags.visionModel,
    routing: flags.route ? undefined : 'off',
    rules: flags.rules,
    lang: flags.lang,
    sandbox: flags.sandbox,
  };
}

export function readOptions(given: CsagentFlags): CsagentOptions {
  const flags = toSettingFlags(given);
  const settings = readLocalSettings(flags);
  for (const warning of settings.warnings) warn(warning);
  if (!given.propmem || given.prop !== undefined) {
    warn('--no-propmem and --prop have no effect.');
  }
  const dryRun = given.dryRun ?? false;
  return {
    flags,
    workspace: process.cwd(),
    memory: memoryFolder(given.mem),
    model: given.model || undefined,
    asked: BUILT_IN_FACTS.filter(({ asks }) => asks).map(({ name }) => name),
    // A dry run needs no approval, because no tool runs.
    yes: Boolean(given.yes ?? given.autoApprove) || dryRun,
    mcp: parseMcpUrl(given.mcp ?? given.mcpUrl ?? settings.variable('CSAGENT_MCP_URL')),
    retry: {
      attempts: parseNumber('--max-retries', given.maxRetries, 1, MAX_ATTEMPTS),
      firstDelayMs: parseNumber('--retry-delay', given.retryDelay, 1, MAX_RETRY_DELAY_MS),
    },
    dryRun,
    distill: given.distill,
    quiet: given.quiet ?? false,
    task: given.task,
    sandbox: localSandboxMode(settings),
    host: settings.given.has('host') ? settings.host : 'localhost',
    port: settings.port,
    apiKey: (given.apiKey ?? settings.variable('CSAGENT_API_KEY')) || undefined,
  };
}

function memoryFolder(given: string | undefined): string {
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

/** A bad number only gives a warning, as in CSAgent, because scripts may count on that. */
function parseNumber(
  flag: string,
  text: string | undefined,
  min: number,
  max: number,
): number | undefined {
  if (text === undefined) return undefined;
  const value = /^\s*\d+\s*$/.test(text) ? Number(text) : NaN;
  if (value >= min && value <= max) return value;
  warn(`${flag} must be a whole number from ${min} to ${max}. The default is used.`);
  return undefined;
}

function parseMcpUrl(url: string | undefined): LocalSetup['mcp'] {
  if (!url) return {};
  if (!/^https?:\/\/[^/@]+(\/|$)/i.test(url) || !URL.canParse(url)) {
    throw new ConfigError('--mcp (CSAGENT_MCP_URL) must be an http(s) URL without a password.');
  }
  return { mcp: { url, headers: {}, bare: true } };
}
