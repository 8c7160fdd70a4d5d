import { existsSync } from 'node:fs';
import { messageOf } from '#base';
import type { Logger } from '#base/telemetry';
import type { Settings } from '#config';
import type { Defer } from './cleanup.js';
import { findLlama, locateModel, startLlama } from './install/llama.js';
import type { Flags } from './settings.js';

export const MODEL_REMEDY =
  'Set ERRAND_MODEL_URL to an OpenAI-compatible server (with ERRAND_MODEL and ERRAND_MODEL_KEY if it needs them), or ERRAND_LOCAL_MODEL to a GGUF file.';

/** No model is configured, and no local one can be had. */
export class NoModelError extends Error {
  constructor(cause: unknown) {
    super(`No model is available. ${messageOf(cause)}\n${MODEL_REMEDY}`);
  }
}

export function hasProvider({ providers }: Settings): boolean {
  return Object.keys(providers).length > 0;
}

/** Whether a model can be used with nothing downloaded or installed. */
export function hasModelAtHand(settings: Settings): boolean {
  if (hasProvider(settings)) return true;
  return findLlama() !== undefined && existsSync(locateModel(settings.local_model).file);
}

/** Starts a local model if none is configured, and gives the flags that name it. */
export async function ensureModel(
  settings: Settings,
  logger: Logger,
  defer: Defer,
): Promise<Flags> {
  if (hasProvider(settings)) return {};
  try {
    const { url, key, model } = await startLlama(settings.local_model, logger, defer);
    return { model_url: url, model_key: key, model };
  } catch (error) {
    throw new NoModelError(error);
  }
}
