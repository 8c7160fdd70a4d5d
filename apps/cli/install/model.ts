import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { homedir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { errorMessage } from '#base';
import { closeServer, listen } from '#base/http';
import type { Logger } from '#base/telemetry';
import { newSecret, type Settings } from '#config';
import { findProgram, IS_WINDOWS } from '#sandbox';
import type { Flags } from '../settings.js';
import { note } from '../terminal/output.js';
import { download } from './download.js';
import { runInstaller } from './packages.js';
import { supervise } from './supervise.js';

/**
 * This model is trained for tool calls, is under Apache-2.0, and comes from its maker. It is quick
 * on a CPU, because it does not think aloud.
 */
const DEFAULT_MODEL =
  'ibm-granite/granite-4.0-micro-GGUF/resolve/main/granite-4.0-micro-Q4_K_M.gguf';
const CONTEXT_TOKENS = '16384';
const LOAD_MS = 600_000;
const HEALTH_MS = 2000;

const cacheFolder = (): string =>
  resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'errand');
const condaPrefix = (): string => join(cacheFolder(), 'llama.cpp');

export const MODEL_REMEDY =
  'Set ERRAND_MODEL_URL to an OpenAI-compatible server (with ERRAND_MODEL and ERRAND_MODEL_KEY if it needs them), or ERRAND_LOCAL_MODEL to a GGUF file.';

/** No model is configured, and no local one can be had. */
export class NoModelError extends Error {}

export function hasProvider({ providers }: Settings): boolean {
  return Object.keys(providers).length > 0;
}

/** Whether a model can be used with nothing downloaded or installed. */
export function hasModelAtHand(settings: Settings): boolean {
  if (hasProvider(settings)) return true;
  return findLlama() !== undefined && existsSync(locateModel(settings.local_model).file);
}

/** Starts a local model if none is configured, and gives the flags that name it. */
export async function ensureModel(settings: Settings, logger: Logger): Promise<Flags> {
  if (hasProvider(settings)) return {};
  return startLlama(settings.local_model, logger).catch((error: unknown) => {
    throw new NoModelError(`No model is available. ${errorMessage(error)}\n${MODEL_REMEDY}`);
  });
}

/** Where a model is, or will be once it is downloaded from `url`. */
function locateModel(source: string | undefined): { file: string; url?: string } {
  const url =
    source ??
    `${(process.env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/$/, '')}/${DEFAULT_MODEL}`;
  if (!/^https?:\/\//.test(url)) return { file: url };
  const { pathname } = new URL(url);
  const folder = createHash('sha256')
    .update(source ?? DEFAULT_MODEL)
    .digest('hex')
    .slice(0, 12);
  return { url, file: join(cacheFolder(), 'models', folder, basename(pathname) || 'model.gguf') };
}

function findLlama(): string | undefined {
  const installed = join(condaPrefix(), 'bin', 'llama-server');
  return findProgram('llama-server') ?? (existsSync(installed) ? installed : undefined);
}

function installCommand(): string[] {
  if (IS_WINDOWS) throw new Error('llama-server is not on PATH. Run: winget install llama.cpp');
  const brew = findProgram('brew');
  if (brew) return [brew, 'install', 'llama.cpp'];
  const conda = ['micromamba', 'mamba', 'conda'].map((name) => findProgram(name)).find(Boolean);
  if (!conda)
    throw new Error(
      'llama-server is not on PATH, and there is no Homebrew or conda to install it with.',
    );
  const channel = ['--override-channels', '-c', 'conda-forge'];
  return [conda, 'create', '-y', '-q', '-p', condaPrefix(), ...channel, 'llama.cpp'];
}

/** Fetches what is missing, and starts llama.cpp's server on loopback behind a key of its own. */
async function startLlama(source: string | undefined, logger: Logger): Promise<Flags> {
  // Both are large, so neither is fetched until the other looks possible.
  const install = findLlama() ? undefined : installCommand();
  const { file, url } = locateModel(source);
  if (!existsSync(file)) {
    if (!url) throw new Error(`ERRAND_LOCAL_MODEL: ${file} does not exist.`);
    await download(url, file);
  }
  if (install) {
    note('Installing llama.cpp…');
    await runInstaller(install);
  }
  const program = findLlama();
  if (!program) throw new Error('llama.cpp could not be installed.');

  const model = basename(file, '.gguf');
  const key = newSecret();
  // A server of our own finds a free port, and gives it up again.
  const placeholder = createServer();
  const { port, url: origin } = await listen(placeholder);
  await closeServer(placeholder);
  const address = ['--host', '127.0.0.1', '--port', String(port)];
  const command = [program, '--model', file, '--alias', model, '--jinja', ...address];
  const env = { LLAMA_ARG_CTX_SIZE: CONTEXT_TOKENS, ...process.env, LLAMA_API_KEY: key };
  const isReady = async (): Promise<boolean> => {
    const signal = AbortSignal.timeout(HEALTH_MS);
    return (await fetch(`${origin}/health`, { signal }).catch(() => undefined))?.ok ?? false;
  };
  logger.info({ model }, 'starting llama.cpp');
  await supervise({ name: 'llama-server', command, env, isReady, readyMs: LOAD_MS }, logger);
  return { model_url: `${origin}/v1`, model_key: key, model };
}
