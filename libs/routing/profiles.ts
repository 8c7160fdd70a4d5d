import { type Language, TEXTS } from './texts.js';

export const PROFILE_NAMES = ['code', 'chat', 'vision'] as const;

/** The model of each profile. */
export interface Profiles {
  code: string;
  chat?: string;
  vision?: string;
}

export interface Choice {
  model: string;
  profile: keyof Profiles | 'explicit';
  reason: string;
}

export interface ProfileSettings {
  configured: Partial<Profiles>;
  isAlbert: boolean;
  /** Stands in for the code and vision models on any server but Albert. */
  defaultModel: string;
}

export interface ListedModel {
  id: string;
  aliases?: readonly string[];
  status?: string;
  type?: string;
}

const ALBERT: Profiles = {
  code: 'deepseek-v4-flash',
  chat: 'openweight-large',
  vision: 'gemma-4-31b-it',
};

const CHAT_TYPES = ['text-generation', 'image-text-to-text'];

/** A setting beats models.json, which beats the default. */
export function resolveProfiles(
  { configured, isAlbert, defaultModel }: ProfileSettings,
  { models }: { models: Partial<Profiles> },
): Profiles {
  const defaults = isAlbert ? ALBERT : { code: defaultModel, vision: defaultModel };
  return {
    code: configured.code || models.code || defaults.code,
    chat: configured.chat || models.chat || defaults.chat,
    vision: configured.vision || models.vision || defaults.vision,
  };
}

export function isSameName(one: string, other: string): boolean {
  return one.toLowerCase() === other.toLowerCase();
}

/** Falls back to the code model if the server has a list of models that rules the chat model out. */
export function checkAgainstList(
  choice: Choice,
  list: readonly ListedModel[] | undefined,
  { profiles, language }: { profiles: Profiles; language: Language },
): Choice {
  if (choice.profile !== 'chat' || !list?.length) return choice;
  const { reasons } = TEXTS[language];
  const codeBecause = (why: string): Choice => ({
    model: profiles.code,
    profile: 'code',
    reason: reasons.chatModel(choice.model, why),
  });

  const listed = list.find(({ id, aliases = [] }) =>
    [id, ...aliases].some((name) => isSameName(name, choice.model)),
  );
  if (!listed) return codeBecause(reasons.notListed);
  if (listed.status?.toLowerCase() === 'unavailable') return codeBecause(reasons.unavailable);
  if (listed.type && !CHAT_TYPES.includes(listed.type.toLowerCase())) {
    return codeBecause(reasons.cannotChat(listed.type));
  }
  return choice;
}
