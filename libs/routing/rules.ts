// The three rule files. A schema's error says what the value must be, and `texts.ts` translates it.
import type { Node } from 'jsonc-parser';
import { z } from 'zod';
import { nodeAt, parseNode, RuleFileError } from './json-file.js';
import { BUILT_IN_KEYWORDS, FOLLOW_UP_MAX_WORDS, type Keywords } from './keywords.js';
import type { Texts } from './texts.js';
import { spaced, splitWords } from './words.js';

const MAX_RULES = 200;

const Model = z.string('a model name without spaces').trim().regex(/^\S*$/).optional();
const ModelsFile = z.strictObject({ code: Model, chat: Model, vision: Model }, 'an object');

const listKeys = Object.keys(BUILT_IN_KEYWORDS).map(
  (name) => [name, z.unknown().optional()] as const,
);
const FollowUpLength = z.int('a whole number from 1 to 50').min(1).max(50);
const KeywordsFile = z.strictObject(
  {
    ...Object.fromEntries(listKeys),
    follow_up_max_words: FollowUpLength.default(FOLLOW_UP_MAX_WORDS),
  },
  'an object',
);

const Phrase = z
  .string('made of words or phrases')
  .trim()
  .refine((text) => text === '' || splitWords(text).length > 0, 'made of words or phrases');
/** Each phrase is `spaced`, with no final space when its last word is a prefix. */
const Phrases = z
  .preprocess((value) => [value].flat(), z.array(Phrase))
  .transform((all) => all.filter(Boolean).map(spacedPhrase))
  .default([]);
const Count = z.int('a whole number, 0 or more').min(0).optional();

const RuleEntry = z.strictObject(
  {
    name: z.string('a text').trim().default(''),
    enabled: z.boolean('true or false').default(true),
    use: z.string('code, chat, vision or a model name').trim().regex(/^\S+$/),
    contains: Phrases,
    contains_all: Phrases,
    not_contains: Phrases,
    starts_with: Phrases,
    min_words: Count,
    max_words: Count,
  },
  'an object',
);
export type Rule = Omit<z.infer<typeof RuleEntry>, 'enabled'>;

const RulesFile = z.strictObject({ rules: z.array(z.unknown(), 'a list').optional() }, 'an object');

export interface Rules {
  models: z.infer<typeof ModelsFile>;
  keywords: Keywords;
  followUpMaxWords: number;
  userRules: Rule[];
}

export const BUILT_IN_RULES: Rules = {
  models: {},
  keywords: BUILT_IN_KEYWORDS,
  followUpMaxWords: FOLLOW_UP_MAX_WORDS,
  userRules: [],
};

/** A parser throws if the whole file is unusable, and calls `warn` if it skips only a part. */
export type FileParser = (root: Node, texts: Texts, warn: Warn) => Partial<Rules>;
type Warn = (mistake: RuleFileError, consequence: string) => void;

export const RULE_FILES: Record<string, FileParser> = {
  'models.json': (root, texts) => ({ models: parseNode(root, 'models.json', ModelsFile, texts) }),
  'keywords.json': parseKeywords,
  'rules.json': parseUserRules,
};

function parseKeywords(root: Node, texts: Texts): Partial<Rules> {
  const file = parseNode(root, 'keywords.json', KeywordsFile, texts);
  const edited = Object.entries(BUILT_IN_KEYWORDS)
    .filter(([name]) => name in file)
    .map(([name, list]) => [name, editList(list, nodeAt(root, [name]), name, texts)] as const);
  const keywords = { ...BUILT_IN_KEYWORDS, ...Object.fromEntries(edited) };
  return { keywords, followUpMaxWords: file.follow_up_max_words };
}

/** An edit is `{ add, remove }`, or only the list to add. */
function editList(list: Iterable<string>, edit: Node, name: string, texts: Texts): Set<string> {
  const allowsPhrases = name.endsWith('_phrases');
  const what = allowsPhrases ? 'made of words or phrases' : 'made of single words';
  const entry = z
    .string(what)
    // "c++" would become "c", and match far more than was meant.
    .refine((text) => !/[+#]/.test(text), what)
    .transform(splitWords)
    .refine((words) => (allowsPhrases ? words.length > 0 : words.length === 1), what)
    .transform((words) => words.join(' '));
  const entries = z.array(entry, 'a list').default([]);
  const { add, remove } =
    edit.type === 'object'
      ? parseNode(edit, name, z.strictObject({ add: entries, remove: entries }), texts)
      : { add: parseNode(edit, name, entries, texts), remove: [] };
  const edited = new Set([...list, ...add]);
  for (const removed of remove) edited.delete(removed);
  return edited;
}

function parseUserRules(root: Node, texts: Texts, warn: Warn): Partial<Rules> {
  const { restSkipped, ruleSkipped, tooManyRules } = texts.warnings;
  const file = parseNode(root, 'rules.json', RulesFile, texts);
  const nodes = (file.rules && nodeAt(root, ['rules']).children) ?? [];

  const userRules = nodes.slice(0, MAX_RULES).flatMap((node, index) => {
    try {
      return parseRule(node, `rule ${index + 1}`, texts) ?? [];
    } catch (error) {
      if (!(error instanceof RuleFileError)) throw error;
      warn(error, ruleSkipped);
      return [];
    }
  });
  const surplus = nodes[MAX_RULES];
  if (surplus) warn(new RuleFileError(tooManyRules(MAX_RULES), surplus.offset), restSkipped);
  return { userRules };
}

/** Gives nothing for a rule that is switched off. */
function parseRule(node: Node, defaultName: string, texts: Texts): Rule | undefined {
  const { name, enabled, use, ...conditions } = parseNode(node, defaultName, RuleEntry, texts);
  if (!enabled) return undefined;
  if (Object.values(conditions).flat().length === 0) {
    throw new RuleFileError(texts.warnings.noCondition, node.offset);
  }
  return { ...conditions, name: name || defaultName, use };
}

function spacedPhrase(text: string): string {
  const phrase = spaced(splitWords(text));
  return text.endsWith('*') ? phrase.trimEnd() : phrase;
}
