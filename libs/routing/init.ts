import { lstatSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { findInAnyCase, FOLDER_NAME } from './folder.js';
import { BUILT_IN_KEYWORDS, FOLLOW_UP_MAX_WORDS, LIST_NAMES, type ListName } from './keywords.js';
import { RULE_FILES } from './rules.js';
import { type Language, TEXTS, type Texts } from './texts.js';

export interface InitOptions {
  /** Without it, LLMRoutingRules in `cwd`. */
  folder?: string;
  cwd: string;
  language: Language;
}

const EXAMPLE_RULES = [
  { name: 'translation', use: 'chat', starts_with: ['translate', 'tradui*'] },
  { name: 'invoices', use: 'code', contains: ['invoice*', 'factur*'], not_contains: 'what is' },
  { name: 'long texts', use: 'my-long-context-model', min_words: 2000 },
];

/** Fills a rules folder, and gives a line for each file. The files that the user edits are kept. */
export function initRouting({ folder: named, cwd, language }: InitOptions): string[] {
  const texts = TEXTS[language].init;
  const folder = named
    ? resolve(cwd, named)
    : (findInAnyCase(cwd, FOLDER_NAME) ?? join(cwd, FOLDER_NAME));
  // The current directory may be a stranger's repository, whose links lead anywhere.
  if (!named && lstatSync(folder, { throwIfNoEntry: false })?.isSymbolicLink()) {
    throw new Error(`${folder} is a link. Name it with --rules if it is yours`);
  }
  mkdirSync(folder, { recursive: true });

  return Object.entries(contents(texts)).map(([name, content]) => {
    const existing = findInAnyCase(folder, name);
    if (existing && name in RULE_FILES) return `${texts.kept} ${existing}`;
    const path = existing ?? join(folder, name);
    rmSync(path, { force: true });
    writeFileSync(path, content, { flag: 'wx' });
    return `${name in RULE_FILES ? texts.created : texts.refreshed} ${path}`;
  });
}

function contents(texts: Texts['init']): Record<string, string> {
  const json = (comment: string, value: object): string =>
    `${JSON.stringify({ _comment: comment, ...value }, null, 2)}\n`;
  const lists = (valueFor: (name: ListName) => object): object => ({
    ...Object.fromEntries(LIST_NAMES.map((name) => [name, valueFor(name)])),
    follow_up_max_words: FOLLOW_UP_MAX_WORDS,
  });
  // CSAgent has no code_phrases, and would refuse a keywords.json that names them.
  const noEdits = { ...lists(() => ({ add: [], remove: [] })), code_phrases: undefined };
  const builtIn = lists((name) => [...BUILT_IN_KEYWORDS[name]]);
  return {
    'models.json': json(texts.models, { code: null, chat: null, vision: null }),
    'keywords.json': json(texts.keywords, noEdits),
    'rules.json': json(texts.rules, { rules: [], _examples: EXAMPLE_RULES }),
    'keywords.defaults.json': json(texts.defaults, builtIn),
    'README.md': texts.readme,
  };
}
