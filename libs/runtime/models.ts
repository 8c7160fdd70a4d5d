import { callsIn, type Gate, holdsImage, type Message, opensTurn } from '#agent';
import { type Agent, type LiveConfig, type Settings, usesAlbert } from '#config';
import { type Models, resolveModel } from '#models';
import { isReservedOption, type JobInput, type ModelInfo } from '#protocol';
import {
  checkAgainstList,
  type Choice,
  detectLanguage,
  type Language,
  openRules,
  type ProfileSettings,
  resolveProfiles,
  route,
  type RulesOptions,
} from '#routing';
import { SetupError } from './environment.js';
import { findUnpriced } from './permissions.js';

interface RouteRequest {
  prompt: string;
  explicitModel: string | undefined;
  /** Stands in for a default model that is not configured, without asking the server. */
  fallback?: string;
  /** The conversation up to and including the prompt. */
  history: Message[];
  gate?: Gate;
}

/** A job's model, and the one that takes over if a tool shows an image. */
type ModelChoice = Choice & { vision: string };

export type Router = (request: RouteRequest, signal: AbortSignal) => Promise<ModelChoice>;

export function toRulesOptions(settings: Settings): RulesOptions & { language: Language } {
  return {
    folder: settings.rules,
    searchIn: [...new Set([process.cwd(), settings.configFolder])],
    language: detectLanguage(settings.lang, process.env),
  };
}

export function toProfileSettings(settings: Settings): Omit<ProfileSettings, 'defaultModel'> {
  const { code_model: code, chat_model: chat, vision_model: vision, model } = settings;
  return { configured: { code, chat, vision }, isAlbert: usesAlbert(settings) && !model };
}

export function openRouter(
  config: LiveConfig,
  models: () => Models,
  warn: (message: string) => void,
): Router {
  const options = toRulesOptions(config.settings());
  const { language } = options;
  const source = openRules(options);
  const currentRules = (): ReturnType<typeof source.current>['rules'] => {
    const { rules, warnings } = source.current();
    for (const warning of warnings) warn(warning);
    return rules;
  };
  currentRules();

  return async ({ prompt, explicitModel, fallback, history, gate }, signal) => {
    const settings = config.settings();
    const rules = currentRules();
    const given = toProfileSettings(settings);
    const named =
      explicitModel ?? settings.model ?? settings.code_model ?? rules.models.code ?? fallback;
    const defaultModel = named ?? (given.isAlbert ? '' : await models().defaultModel(signal, gate));
    const profiles = resolveProfiles({ ...given, defaultModel }, rules);
    const routed = route({
      message: prompt,
      explicitModel,
      hasImage: holdsImage(history),
      previousTools: toolsUsedInLastTurn(history.slice(0, -1)),
      enabled: settings.routing,
      profiles,
      rules,
      language,
    });
    // The server's list is only asked about a chat model that the configuration does not describe.
    const isInDoubt = routed.profile === 'chat' && !Object.hasOwn(settings.models, routed.model);
    const list = isInDoubt ? await models().listProviderModels(routed.model, signal) : undefined;
    const choice = checkAgainstList(routed, list, { profiles, language });
    return { ...choice, vision: explicitModel ?? profiles.vision ?? choice.model };
  };
}

function toolsUsedInLastTurn(messages: Message[]): string[] {
  return messages
    .slice(messages.findLastIndex(opensTurn) + 1)
    .flatMap(callsIn)
    .map((call) => call.function.name);
}

/** The models that may take a job over. Only a check or a result schema can call for one. */
export function listEscalation(
  agent: Pick<Agent, 'escalate'>,
  { escalate, check, result_schema }: Pick<JobInput, 'escalate' | 'check' | 'result_schema'>,
): string[] {
  return check || result_schema ? (escalate ?? agent.escalate ?? []) : [];
}

/** Routes the job, within what its key may use and its budget can count. */
export async function chooseModel(
  { router, config, gate }: { router: Router; config: LiveConfig; gate?: Gate },
  input: JobInput,
  agent: Pick<Agent, 'model' | 'escalate'>,
  history: Message[],
  signal: AbortSignal,
): Promise<ModelChoice & { escalate?: string[] }> {
  const { models, needsPrice } = input.grant;
  const isAllowed = (model: string): boolean => models?.includes(model) ?? true;
  const fallback = models?.[0];
  const explicitModel = input.model ?? agent.model;
  const routed = await router(
    { prompt: input.prompt, explicitModel, fallback, history, gate },
    signal,
  );
  const reason = "the first of the key's models";
  const keepsRoute = fallback === undefined || isAllowed(routed.model);
  const choice: ModelChoice = keepsRoute
    ? routed
    : { ...routed, model: fallback, profile: 'explicit', reason };

  const isCounted = needsPrice || input.limits.usd !== undefined;
  const unpriced = (model: string): string | undefined =>
    isCounted ? findUnpriced(config.settings(), model) : undefined;
  const escalate = listEscalation(agent, input).filter(isAllowed);
  requireProviders(config.settings(), escalate);
  const culprit = [choice.model, ...escalate].map(unpriced).find(Boolean);
  if (culprit !== undefined) {
    throw new SetupError(
      `The model ${culprit} has no price, so a limit in dollars cannot be kept.`,
    );
  }
  const mayUseVision = isAllowed(choice.vision) && unpriced(choice.vision) === undefined;
  const vision = mayUseVision ? choice.vision : choice.model;
  return { ...choice, vision, ...(escalate.length > 0 && { escalate }) };
}

/** Checked at the start, before the earlier models are paid for. An API may not know the providers. */
function requireProviders(settings: Settings, escalate: string[]): void {
  const unknown = escalate.find(
    (model) => !Object.hasOwn(settings.providers, resolveModel(settings, model).provider),
  );
  if (unknown !== undefined) {
    throw new SetupError(`escalate: ${unknown} has no provider. List it under \`models\`.`);
  }
}

/** The options of a job or of its model that no request will have. */
export function listReservedOptions(settings: Settings, model: string, input: JobInput): string[] {
  const options = { ...settings.models[model]?.options, ...input.model_options };
  return Object.keys(options).filter((name) => isReservedOption(name, options[name]));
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
): Promise<ModelInfo[]> {
  // A name that no entry has belongs to the provider `default`.
  const listed = (await models.listProviderModels('', signal)) ?? [];
  const names = new Set([...configuredModels(settings), ...listed.map(({ id }) => id)]);
  return [...names].map((name) => describeModel(settings, name));
}

export function describeModel(settings: Settings, name: string): ModelInfo {
  return { name, provider: resolveModel(settings, name).provider };
}
