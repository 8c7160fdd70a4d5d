import { callsIn, holdsImage, type Message } from '#agent';
import { type LiveConfig, type Settings, usesAlbert } from '#config';
import type { Models } from '#models';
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

export interface RouteRequest {
  prompt: string;
  explicitModel: string | undefined;
  /** Stands in for a default model that is not configured, without asking the server. */
  fallback?: string;
  /** The conversation up to and including the prompt. */
  history: Message[];
}

/** A job's model, and the one that takes over if a tool shows an image. */
export type ModelChoice = Choice & { vision: string };

export type Router = (request: RouteRequest, signal: AbortSignal) => Promise<ModelChoice>;

export function rulesOptionsOf({
  rules,
  configFolder,
  lang,
}: Settings): RulesOptions & { language: Language } {
  return {
    folder: rules,
    searchIn: [...new Set([process.cwd(), configFolder])],
    language: detectLanguage(lang, process.env),
  };
}

export function profileSettingsOf(settings: Settings): Omit<ProfileSettings, 'defaultModel'> {
  const { code_model: code, chat_model: chat, vision_model: vision, model } = settings;
  return { configured: { code, chat, vision }, isAlbert: usesAlbert(settings) && !model };
}

export function openRouter(
  config: LiveConfig,
  models: () => Models,
  warn: (message: string) => void,
): Router {
  const options = rulesOptionsOf(config.settings());
  const { language } = options;
  const source = openRules(options);
  const currentRules = (): ReturnType<typeof source.current>['rules'] => {
    const { rules, warnings } = source.current();
    for (const warning of warnings) warn(warning);
    return rules;
  };
  currentRules();

  return async ({ prompt, explicitModel, fallback, history }, signal) => {
    const settings = config.settings();
    const rules = currentRules();
    const given = profileSettingsOf(settings);
    const named =
      explicitModel ?? settings.model ?? settings.code_model ?? rules.models.code ?? fallback;
    const defaultModel = named ?? (given.isAlbert ? '' : await models().defaultModel(signal));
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
    const list = isInDoubt ? await models().listOf(routed.model, signal) : undefined;
    const choice = checkAgainstList(routed, list, { profiles, language });
    return { ...choice, vision: explicitModel ?? profiles.vision ?? choice.model };
  };
}

function toolsUsedInLastTurn(messages: Message[]): string[] {
  return messages
    .slice(messages.findLastIndex(({ role }) => role === 'user') + 1)
    .flatMap(callsIn)
    .map((call) => call.function.name);
}
