import { resolve } from 'node:path';
import { Client } from '../support/client.js';
import { type Env, errand, type Process } from '../support/process.js';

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
  const model = resolve(ERRAND_LOCAL_MODEL);
  const server = errand(['serve'], folder, {
    HOME,
    LLAMA_ARG_THREADS,
    ERRAND_PORT: '0',
    ERRAND_LOCAL_MODEL: model,
    ...env,
  });
  const url = await server.prints(/listening on (http:[^,]+),/, 600);
  return { server, client: new Client(url, await server.prints(/Bearer (\w+)"/)) };
}
