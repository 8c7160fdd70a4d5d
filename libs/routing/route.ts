import type { Keywords } from './keywords.js';
import { type Choice, isSameName, PROFILE_NAMES, type Profiles } from './profiles.js';
import type { Rule, Rules } from './rules.js';
import { type Language, TEXTS, type Texts } from './texts.js';
import { findExtension, isPath, type Message, readMessage } from './words.js';

export interface RouteInput {
  message: string;
  explicitModel?: string;
  /** In the message or anywhere in the conversation. */
  hasImage: boolean;
  /** The names of the tools that the previous turn used. */
  previousTools: readonly string[];
  enabled: boolean;
  profiles: Profiles;
  rules: Rules;
  language: Language;
}

type Reasons = Texts['reasons'];
type Verdict = [profile: keyof Profiles, reason: string];

const WEB_TOOLS = ['web_search', 'fetch_url'];

/** A word is cut to this length in a reason, which is stored with the job. */
const MAX_QUOTED_LENGTH = 40;

/** French joins pronouns to a verb: "ouvre-le", "télécharge-les-moi". */
const JOINED_PRONOUNS = /(-(moi|nous|le|la|les|lui|leur|en|y)){1,2}$/;

/** Chooses the model for a message. The first test that applies decides. */
export function route(input: RouteInput): Choice {
  const { explicitModel, profiles, rules } = input;
  const { reasons } = TEXTS[input.language];
  const choose = (...[profile, reason]: Verdict): Choice => ({
    model: profiles[profile] ?? profiles.code,
    profile,
    reason,
  });

  if (explicitModel) return { model: explicitModel, profile: 'explicit', reason: reasons.explicit };
  if (input.hasImage) return choose('vision', reasons.image);
  if (!input.enabled) return choose('code', reasons.default);

  const message = readMessage(input.message);
  const rule = rules.userRules.find((candidate) => matches(candidate, message));
  if (rule) {
    const reason = reasons.rule(rule.name);
    const profile = PROFILE_NAMES.find((name) => isSameName(name, rule.use));
    if (!profile) return { model: rule.use, profile: 'explicit', reason };
    if (profile === 'chat' && !profiles.chat) return choose('code', reason + reasons.noChatModel);
    return choose(profile, reason);
  }

  if (!profiles.chat || isSameName(profiles.chat, profiles.code)) {
    return choose('code', reasons.default);
  }
  const verdict =
    byShape(message, rules.keywords, reasons) ??
    byWords(message, rules.keywords, reasons) ??
    (isFollowUp(message, rules) ? byPreviousTools(input.previousTools, reasons) : undefined);
  return verdict ? choose(...verdict) : choose('chat', reasons.general);
}

function matches(rule: Rule, { spacedWords, wordCount }: Message): boolean {
  const isPresent = (phrase: string): boolean => spacedWords.includes(phrase);
  const isAtStart = (phrase: string): boolean => spacedWords.startsWith(phrase);
  return (
    wordCount >= (rule.min_words ?? 0) &&
    wordCount <= (rule.max_words ?? Infinity) &&
    (rule.contains.length === 0 || rule.contains.some(isPresent)) &&
    rule.contains_all.every(isPresent) &&
    !rule.not_contains.some(isPresent) &&
    (rule.starts_with.length === 0 || rule.starts_with.some(isAtStart))
  );
}

function byShape(message: Message, keywords: Keywords, reasons: Reasons): Verdict | undefined {
  const { text, chunks } = message;
  if (text.includes('`')) return ['code', reasons.backtick];
  if (chunks.some((chunk) => /\[attached/i.test(chunk))) return ['code', reasons.attachment];
  if (chunks.some(isPath)) return ['code', reasons.path];
  if (chunks.some((chunk) => keywords.file_extensions.has(findExtension(chunk) ?? ''))) {
    return ['code', reasons.fileName];
  }
  return undefined;
}

function byWords(message: Message, keywords: Keywords, reasons: Reasons): Verdict | undefined {
  const action = firstListed(message, keywords.action_words);
  if (action) return ['code', reasons.action(action)];

  const web =
    firstListed(message, keywords.web_words, keywords.web_stems) ??
    firstPhrase(message, keywords.web_phrases) ??
    (message.hasLink ? reasons.link : undefined);
  if (web) return ['chat', reasons.web(web)];

  if (message.chunks.some((chunk) => /c#|\.net/i.test(chunk))) {
    return ['code', reasons.mentionsCode];
  }
  const code =
    firstListed(message, keywords.code_words, keywords.code_stems) ??
    firstPhrase(message, keywords.code_phrases);
  return code ? ['code', reasons.mentions(code)] : undefined;
}

function firstListed(
  message: Message,
  words: ReadonlySet<string>,
  stems: Iterable<string> = [],
): string | undefined {
  const presentStems = [...stems].filter((stem) => message.spacedWords.includes(` ${stem}`));
  const isListed = (word: string): boolean =>
    words.has(word) ||
    words.has(word.replace(JOINED_PRONOUNS, '')) ||
    presentStems.some((stem) => word.startsWith(stem));
  return message.words.find(isListed)?.slice(0, MAX_QUOTED_LENGTH).toWellFormed();
}

function firstPhrase(message: Message, phrases: Iterable<string>): string | undefined {
  return [...phrases].find((phrase) => message.spacedWords.includes(` ${phrase} `));
}

function isFollowUp({ words, spacedWords, wordCount }: Message, rules: Rules): boolean {
  const [first = ''] = words;
  const starters = rules.keywords.follow_up_starters;
  return (
    wordCount <= rules.followUpMaxWords &&
    (starters.has(first) ||
      starters.has(first.replace(/-.*/, '')) ||
      spacedWords.startsWith(' d accord '))
  );
}

function byPreviousTools(tools: readonly string[], reasons: Reasons): Verdict | undefined {
  if (tools.length === 0) return undefined;
  return tools.every((tool) => WEB_TOOLS.includes(tool))
    ? ['chat', reasons.followsSearch]
    : ['code', reasons.followsTools];
}
