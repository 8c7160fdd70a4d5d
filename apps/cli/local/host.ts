// The machine on which local jobs run, as the user.
import { mkdir, symlink } from 'node:fs/promises';
import { delimiter, dirname, join, resolve } from 'node:path';
import { ToolError } from '#agent';
import { removeTree } from '#base/disk';
import type { LiveConfig, Settings } from '#config';
import { listSecrets } from '#models';
import { INSTANCE, makeScratch } from '#local';
import { openServices, type Services } from '#runtime';
import { findProgram, type Invocation, IS_WINDOWS, openSandbox, type Sandbox } from '#sandbox';
import { closeOnCleanup, onCleanup } from '../lifecycle.js';
import { warn } from '../terminal/output.js';
import { localSandboxMode } from './config.js';
import { isDangerous } from './filter.js';

/** No other process takes a local job over, so its commands may go on while errand is suspended. */
const LAPSE_MS = 24 * 3600 * 1000;
const MIN_SECRET_CHARS = 8;

const WITHHELD_VARIABLES = [
  /^(ERRAND_|CSAGENT_|ALBERT_API_KEY)/i,
  // These hold a collector's key.
  /^OTEL_EXPORTER_OTLP_(\w+_)?HEADERS$/,
  // Commands have no terminal, and must not wait for a person.
  /^(TERM|(GIT_)?PAGER|GIT_EDITOR|GIT_TERMINAL_PROMPT|(OLD)?PWD)$/,
  // A shell cannot hold such a name.
  /^(?![A-Za-z_]\w*$)/,
];

function vetCommand(command: string): void {
  if (!isDangerous(command, process.platform)) return;
  throw new ToolError(
    `sh - Command '${command}' contains potentially dangerous operations and is not allowed.`,
    { fault: 'not_allowed' },
  );
}

/** What the directories that one process works in have in common. */
interface Host {
  /** A folder for this process alone, outside the user's directory. */
  scratch: string;
  openServices: (config: LiveConfig) => Services;
}

export async function openHost(settings: Settings): Promise<Host> {
  const scratch = await makeScratch();
  onCleanup(() => removeTree(scratch));
  const shared = {
    worker: INSTANCE,
    sandbox: closeOnCleanup(await openLocalSandbox(settings, scratch)),
    logger: { warn, debug: () => undefined },
  };
  return { scratch, openServices: (config) => openServices({ ...shared, config }) };
}

/** Runs commands as the user, behind CSAgent's filter. `scratch` belongs to this process alone. */
async function openLocalSandbox(settings: Settings, scratch: string): Promise<Sandbox> {
  const sandbox = await openSandbox({
    ...settings.confinement,
    mode: localSandboxMode(settings),
    asUser: true,
    workspaces: scratch,
    hidden: settings.secretFiles,
    lapseMs: LAPSE_MS,
  });
  const env = sandbox.confined ? {} : await userEnvironment(settings, scratch);
  const asUser = <T extends Invocation>(invocation: T): T =>
    sandbox.confined
      ? invocation
      : { ...invocation, network: undefined, home: undefined, env: { ...env, ...invocation.env } };
  return {
    ...sandbox,
    vetCommand,
    async run(invocation) {
      if (typeof invocation.command === 'string') vetCommand(invocation.command);
      return sandbox.run(asUser(invocation));
    },
    open: (invocation) => sandbox.open(asUser(invocation)),
  };
}

async function userEnvironment(
  settings: Settings,
  scratch: string,
): Promise<Record<string, string>> {
  const isSecret = createSecretTest(settings);
  const env: Record<string, string> = {};
  for (const [given, value = ''] of Object.entries(process.env)) {
    const name = IS_WINDOWS ? given.toUpperCase() : given;
    const isWithheld = WITHHELD_VARIABLES.some((pattern) => pattern.test(name));
    if (!isWithheld && !isSecret(value.trim())) env[name] = value;
  }
  const ffmpeg = settings.variable('CSAGENT_FFMPEG');
  if (ffmpeg === undefined) return env;
  const programs = await offerFfmpeg(findProgram(ffmpeg) ?? resolve(ffmpeg), scratch);
  return { ...env, PATH: [programs, env.PATH ?? '/usr/bin:/bin'].join(delimiter) };
}

/** Gives a folder in which `ffmpeg` is that program. On Windows a link would take a privilege. */
async function offerFfmpeg(program: string, scratch: string): Promise<string> {
  if (IS_WINDOWS) return dirname(program);
  const programs = join(scratch, 'bin');
  await mkdir(programs);
  await symlink(program, join(programs, 'ffmpeg'));
  return programs;
}

/** Secrets are told by value, because the config file can take one from a variable of any name. */
function createSecretTest({ providers, mcp }: Settings): (value: string) => boolean {
  const secrets = new Set([
    ...Object.values(providers).flatMap(listSecrets),
    ...Object.values(mcp)
      .flatMap((server) => ('headers' in server ? Object.values(server.headers) : []))
      .map((header) => header.replace(/^\w+ /, '')),
  ]);
  return (value) => value.length >= MIN_SECRET_CHARS && secrets.has(value);
}
