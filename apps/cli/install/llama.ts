import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { homedir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import type { Logger } from '#base/telemetry';
import { newSecret } from '#config';
import { findProgram } from '#sandbox';
import type { Defer } from '../cleanup.js';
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
const LOAD_SECONDS = 600;

const cacheFolder = (): string =>
  resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'errand');
const condaPrefix = (): string => join(cacheFolder(), 'llama.cpp');

/** Where a model is, or will be once it is downloaded from `url`. */
export function locateModel(source: string | undefined): { file: string; url?: string } {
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

export function findLlama(): string | undefined {
  const installed = join(condaPrefix(), 'bin', 'llama-server');
  return findProgram('llama-server') ?? (existsSync(installed) ? installed : undefined);
}

function installCommand(): string[] {
  const brew = findProgram('brew');
  if (brew) return [brew, 'install', 'llama.cpp'];
  const conda = ['micromamba', 'mamba', 'conda'].map(findProgram).find(Boolean);
  if (!conda)
    throw new Error(
      'llama-server is not on PATH, and there is no Homebrew or conda to install it with.',
    );
  const channel = ['--override-channels', '-c', 'conda-forge'];
  return [conda, 'create', '-y', '-q', '-p', condaPrefix(), ...channel, 'llama.cpp'];
}

/** Fetches what is missing, and starts llama.cpp's server on loopback behind a key of its own. */
export async function startLlama(
  source: string | undefined,
  logger: Logger,
  defer: Defer,
): Promise<{ url: string; key: string; model: string }> {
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
  const port = String(await freePort());
  const address = ['--host', '127.0.0.1', '--port', port];
  const origin = `http://127.0.0.1:${port}`;
  logger.info({ model }, 'starting llama.cpp');
  const stop = await supervise(
    {
      name: 'llama-server',
      command: [program, '--model', file, '--alias', model, '--jinja', ...address],
      env: { LLAMA_ARG_CTX_SIZE: CONTEXT_TOKENS, ...process.env, LLAMA_API_KEY: key },
      isReady: () =>
        fetch(`${origin}/health`, { signal: AbortSignal.timeout(2000) }).then(
          ({ ok }) => ok,
          () => false,
        ),
      readySeconds: LOAD_SECONDS,
    },
    logger,
  );
  defer(stop);
  return { url: `${origin}/v1`, key, model };
}

async function freePort(): Promise<number> {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = server.address();
  await once(server.close(), 'close');
  if (typeof address !== 'object' || !address) throw new Error('No port is free.');
  return address.port;
}
