import type { Settings } from '#config';
import type { ProviderOptions } from '#models';
import { messageOf } from '#protocol';
import type { Logger } from '#telemetry';
import type { Defer } from './cleanup.js';
import { startLlama } from './local/llama.js';

export const MODEL_REMEDY =
  'Set ERRAND_MODEL_URL to an OpenAI-compatible server (with ERRAND_MODEL and ERRAND_MODEL_KEY if it needs them), or ERRAND_LOCAL_MODEL to a GGUF file.';

/** No model is configured, and no local one can be had. */
export class NoModelError extends Error {
  constructor(cause: unknown) {
    super(`No model is available. ${messageOf(cause)}\n${MODEL_REMEDY}`);
  }
}

export function providerAt(url: string, settings: Settings): ProviderOptions {
  return {
    url,
    key: settings.model_key,
    model: settings.model,
    firstTokenSeconds: settings.model_first_token_seconds,
    idleSeconds: settings.model_idle_seconds,
  };
}

/** The configured server, or else a local one that lasts as long as this process. */
export async function modelFor(
  settings: Settings,
  logger: Logger,
  defer: Defer,
): Promise<ProviderOptions> {
  if (settings.model_url) return providerAt(settings.model_url, settings);
  try {
    const local = await startLlama(settings.local_model, logger, defer);
    return { ...providerAt(local.url, settings), ...local };
  } catch (error) {
    throw new NoModelError(error);
  }
}
