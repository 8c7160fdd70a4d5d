// What `--init-routing` and `--explain-routing` do.
import { lstatSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { findInAnyCase, FOLDER_NAME, openRules, type RulesOptions } from './folder.js';
import { BUILT_IN_KEYWORDS, FOLLOW_UP_MAX_WORDS } from './keywords.js';
import { type ProfileSettings, resolveProfiles } from './profiles.js';
import { route } from './route.js';
import { RULE_FILES } from './rules.js';
import { TEXTS, type Texts } from './texts.js';

const EXAMPLE_RULES = [
  { name: 'translation', use: 'chat', starts_with: ['translate', 'tradui*'] },
  { name: 'invoices', use: 'code', contains: ['invoice*', 'factur*'], not_contains: 'what is' },
  { name: 'long texts', use: 'my-long-context-model', min_words: 2000 },
];

/** Fills a rules folder, and gives a line for each file. The files that the user edits are kept. */
export function initRouting(options: Omit<RulesOptions, 'searchIn'> & { cwd: string }): string[] {
  const { folder: named, cwd, language } = options;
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
  const lists = (show: (entries: Iterable<string>) => object): object => ({
    ...Object.fromEntries(
      Object.entries(BUILT_IN_KEYWORDS).map(([name, set]) => [name, show(set)]),
    ),
    follow_up_max_words: FOLLOW_UP_MAX_WORDS,
  });
  // CSAgent has no code_phrases, and would refuse a keywords.json that names them.
  const noEdits = { ...lists(() => ({ add: [], remove: [] })), code_phrases: undefined };
  const builtIn = lists((entries) => [...entries]);
  return {
    'models.json': json(texts.models, { code: null, chat: null, vision: null }),
    'keywords.json': json(texts.keywords, noEdits),
    'rules.json': json(texts.rules, { rules: [], _examples: EXAMPLE_RULES }),
    'keywords.defaults.json': json(texts.defaults, builtIn),
    'README.md': texts.readme,
  };
}

interface ExplainOptions extends RulesOptions, ProfileSettings {
  message: string;
  enabled: boolean;
}

/** Gives the lines that tell how the first message of a conversation would be routed. */
export function explainRouting(options: ExplainOptions): string[] {
  const { message, enabled, language } = options;
  const labels = TEXTS[language].explain;
  const { rules, folder, warnings } = openRules(options).current();
  const profiles = resolveProfiles(options, rules);
  const firstTurn = { hasImage: false, previousTools: [] };
  const choice = route({ ...firstTurn, message, enabled, profiles, rules, language });
  return [
    labels.message + message,
    labels.rules + (folder ?? labels.builtIn),
    labels.model + choice.model,
    labels.profile + choice.profile,
    labels.reason + choice.reason,
    ...warnings.map((warning) => labels.warning + warning),
    ...(enabled ? [] : [labels.note + labels.routingOff]),
    labels.caveat,
  ].map((line) => line.replace(/[\r\n]+/g, ' '));
}
