import { resolve } from 'node:path';
import type { Client } from '../support/client.js';
import type { Env, Process } from '../support/process.js';
import { serveWithDefaults } from '../support/stack.js';

export const MINUTES = 60_000;

/** `errand serve` on llama.cpp, with the model that ERRAND_LOCAL_MODEL names. */
export async function serveRealModel(
  folder: string,
  env: Env = {},
): Promise<{ server: Process; client: Client }> {
  const { ERRAND_LOCAL_MODEL, HOME, LLAMA_ARG_THREADS } = process.env;
  if (!ERRAND_LOCAL_MODEL) {
    throw new Error('Set ERRAND_LOCAL_MODEL to the GGUF file of a model that calls tools.');
  }
  const model = { HOME, LLAMA_ARG_THREADS, ERRAND_LOCAL_MODEL: resolve(ERRAND_LOCAL_MODEL) };
  return serveWithDefaults(folder, { ...model, ...env }, 600);
}
