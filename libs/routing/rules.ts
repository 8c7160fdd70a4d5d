import type { Node } from 'jsonc-parser';
import { z } from 'zod';
import { RuleFileError, nodeAt, parseNode } from './json-file.js';
import {
  BUILT_IN_KEYWORDS,
  FOLLOW_UP_MAX_WORDS,
  type Keywords,
  LIST_NAMES,
  type ListName,
} from './keywords.js';
import type { Profiles } from './profiles.js';
import type { Texts } from './texts.js';
import { spaced, splitWords } from './words.js';

/** Phrases are `spaced`, with no final space when their last word is a prefix. */
export interface Rule {
  name: string;
  use: string;
  contains: string[];
  contains_all: string[];
  not_contains: string[];
  starts_with: string[];
  min_words?: number;
  max_words?: number;
}

export interface Rules {
  models: Partial<Profiles>;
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

const MAX_RULES = 200;

/** A parser throws if the whole file is unusable, and calls `warn` if it skips only a part. */
export type FileParser = (
  root: Node,
  texts: Texts,
  warn: (mistake: RuleFileError, consequence: string) => void,
) => Partial<Rules>;

export const RULE_FILES = {
  'models.json': parseModels,
  'keywords.json': parseKeywords,
  'rules.json': parseUserRules,
} satisfies Record<string, FileParser>;

function parseModels(root: Node, texts: Texts): Partial<Rules> {
  const { expected } = texts;
  const model = z.string(expected.model).trim().regex(/^\S*$/, expected.model).optional();
  const schema = z.strictObject({ code: model, chat: model, vision: model }, expected.object);
  return { models: parseNode(root, 'models.json', schema, texts) };
}

function parseKeywords(root: Node, texts: Texts): Partial<Rules> {
  const { expected } = texts;
  const schema = z.strictObject(
    {
      ...Object.fromEntries(LIST_NAMES.map((name) => [name, z.unknown().optional()])),
      follow_up_max_words: z.int(expected.followUpLength).min(1).max(50).optional(),
    },
    expected.object,
  );
  const file = parseNode(root, 'keywords.json', schema, texts);

  const keywords = { ...BUILT_IN_KEYWORDS };
  for (const name of LIST_NAMES.filter((list) => list in file)) {
    const { add, remove } = parseListEdit(nodeAt(root, [name]), name, texts);
    const removed = new Set(remove);
    keywords[name] = new Set([...keywords[name], ...add].filter((entry) => !removed.has(entry)));
  }
  return { keywords, followUpMaxWords: file.follow_up_max_words ?? FOLLOW_UP_MAX_WORDS };
}

function parseListEdit(
  node: Node,
  name: ListName,
  texts: Texts,
): { add: string[]; remove: string[] } {
  const { expected } = texts;
  const allowsPhrases = name.endsWith('_phrases');
  const what = allowsPhrases ? expected.phrase : expected.word;
  const entry = z
    .string(what)
    // "c++" would become "c", and match far more than was meant.
    .refine((text) => !/[+#]/.test(text), what)
    .transform(splitWords)
    .refine((words) => (allowsPhrases ? words.length > 0 : words.length === 1), what)
    .transform((words) => words.join(' '));
  const entries = z.array(entry, expected.list).default([]);
  return node.type === 'object'
    ? parseNode(node, name, z.strictObject({ add: entries, remove: entries }), texts)
    : { add: parseNode(node, name, entries, texts), remove: [] };
}

function parseUserRules(...[root, texts, warn]: Parameters<FileParser>): Partial<Rules> {
  const { expected, warnings } = texts;
  const list = z.array(z.unknown(), expected.list).optional();
  const file = parseNode(
    root,
    'rules.json',
    z.strictObject({ rules: list }, expected.object),
    texts,
  );
  const nodes = (file.rules && nodeAt(root, ['rules']).children) ?? [];

  const userRules = nodes.slice(0, MAX_RULES).flatMap((node, index) => {
    try {
      return parseRule(node, `rule ${index + 1}`, texts) ?? [];
    } catch (error) {
      if (!(error instanceof RuleFileError)) throw error;
      warn(error, warnings.ruleSkipped);
      return [];
    }
  });
  const surplus = nodes[MAX_RULES];
  if (surplus) {
    warn(new RuleFileError(warnings.tooManyRules(MAX_RULES), surplus.offset), warnings.restSkipped);
  }
  return { userRules };
}

/** Gives nothing for a rule that is switched off. */
function parseRule(node: Node, defaultName: string, texts: Texts): Rule | undefined {
  const { expected } = texts;
  const phrase = z
    .string(expected.phrase)
    .trim()
    .refine((text) => text === '' || splitWords(text).length > 0, expected.phrase);
  const phrases = z
    .preprocess((value) => [value].flat(), z.array(phrase))
    .transform((all) => all.filter(Boolean).map(spacedPhrase))
    .default([]);
  const count = z.int(expected.count).min(0).optional();
  const schema = z.strictObject(
    {
      name: z.string(expected.text).trim().optional(),
      enabled: z.boolean(expected.boolean).default(true),
      use: z.string(expected.use).trim().regex(/^\S+$/),
      contains: phrases,
      contains_all: phrases,
      not_contains: phrases,
      starts_with: phrases,
      min_words: count,
      max_words: count,
    },
    expected.object,
  );

  const { name, enabled, use, ...conditions } = parseNode(node, defaultName, schema, texts);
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
