import type { LiveConfig, Settings } from '#config';
import { type Catalog, connectModels, type Models, type ModelsOptions } from '#models';

/** Gives the configured models as the files have them now. */
export function openModels(
  config: LiveConfig,
  onAttempt?: ModelsOptions['onAttempt'],
): () => Models {
  let applied = config.settings();
  const models = connectModels(toCatalog(applied), {
    firstTokenSeconds: applied.model_first_token_seconds,
    idleSeconds: applied.model_idle_seconds,
    onAttempt,
  });
  return () => {
    const settings = config.settings();
    if (settings !== applied) models.update(toCatalog(settings));
    applied = settings;
    return models;
  };
}

function toCatalog({ providers, models, model, context_tokens }: Settings): Catalog {
  return { providers, models, defaultModel: model, contextTokens: context_tokens };
}

export function configuredModels(settings: Settings): string[] {
  const { models, model, code_model, chat_model, vision_model } = settings;
  const names = [...Object.keys(models), model, code_model, chat_model, vision_model];
  return names.filter((name) => name !== undefined);
}

/** The configured models, then those that the provider `default` lists. */
export async function listModels(
  settings: Settings,
  models: Models,
  signal?: AbortSignal,
): Promise<{ name: string }[]> {
  // A name that no entry has belongs to the provider `default`.
  const listed = (await models.listOf('', signal)) ?? [];
  const names = new Set([...configuredModels(settings), ...listed.map(({ id }) => id)]);
  return [...names].map((name) => ({ name }));
}
