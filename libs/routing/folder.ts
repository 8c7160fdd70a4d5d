import { existsSync, readdirSync, type Stats } from 'node:fs';
import { join, resolve } from 'node:path';
import { errorMessage } from '#base';
import { cacheByFile, fileVersion } from '#base/disk';
import { readTextFile } from '#config';
import { RuleFileError, parseJsonTree } from './json-file.js';
import { isSameName } from './profiles.js';
import { BUILT_IN_RULES, type FileParser, RULE_FILES, type Rules } from './rules.js';
import { type Language, TEXTS, type Texts } from './texts.js';

export const FOLDER_NAME = 'LLMRoutingRules';

const MAX_KILOBYTES = 256;

export interface RulesOptions {
  /** The user named this folder. If it is missing there is a warning, and no other is tried. */
  folder?: string;
  /** Where to look for LLMRoutingRules, in order. */
  searchIn: readonly string[];
  language: Language;
}

interface CurrentRules {
  rules: Rules;
  /** The folder in use, if there is one. */
  folder?: string;
  /** These are only the warnings that no earlier call has given. */
  warnings: string[];
}

interface LoadedFile {
  version: string;
  rules: Partial<Rules>;
  warnings: string[];
}

/** `current` gives the rules as the files have them now, for the cost of a few stats. */
export function openRules(options: RulesOptions): { current: () => CurrentRules } {
  const { folder: named, searchIn, language } = options;
  const texts = TEXTS[language];
  const { builtInsUsed, fileGone, noFolder } = texts.warnings;
  const files = Object.entries(RULE_FILES).map(([name, parse]) => ({
    name,
    load: cacheByFile((path, stats) => loadFile(path, stats, parse, texts)),
  }));
  const reportedVersions = new Map<string, string | undefined>();
  let wasMissing = false;

  function current(): CurrentRules {
    const candidates = named
      ? [resolve(named)]
      : searchIn.map((parent) => findInAnyCase(resolve(parent), FOLDER_NAME));
    // With a slash at its end, only a folder's path exists.
    const folder = candidates.find((path) => path && existsSync(join(path, '/')));
    const warnings =
      named && !folder && !wasMissing ? [`${noFolder(named)}; ${builtInsUsed}.`] : [];
    wasMissing = !folder;

    const rules = { ...BUILT_IN_RULES };
    for (const { name, load } of files) {
      const path = folder && findInAnyCase(folder, name);
      const file = path ? load(path) : undefined;
      if (file?.version !== reportedVersions.get(name)) {
        const problems = file?.warnings ?? [`${fileGone}; ${builtInsUsed}.`];
        warnings.push(...problems.map((problem) => `${name}: ${problem}`));
      }
      reportedVersions.set(name, file?.version);
      Object.assign(rules, file?.rules);
    }
    return { rules, folder, warnings };
  }

  return { current };
}

function loadFile(path: string, stats: Stats, parse: FileParser, texts: Texts): LoadedFile {
  const { atLine, builtInsUsed, notAFile, tooLarge, unreadable } = texts.warnings;
  const file: LoadedFile = { version: fileVersion(stats), rules: {}, warnings: [] };
  let text = '';
  const warn = (mistake: RuleFileError, consequence: string): void => {
    const line = text.slice(0, mistake.offset).split('\n').length;
    file.warnings.push(`${mistake.message} ${atLine(line)}; ${consequence}.`);
  };
  const giveUp = (why: string): LoadedFile => ({ ...file, warnings: [`${why}; ${builtInsUsed}.`] });

  // Reading a named pipe would wait for ever.
  if (!stats.isFile()) return giveUp(notAFile);
  if (stats.size > MAX_KILOBYTES * 1024) return giveUp(tooLarge(MAX_KILOBYTES));
  try {
    text = readTextFile(path);
    file.rules = parse(parseJsonTree(text, texts), texts, warn);
  } catch (error) {
    if (!(error instanceof RuleFileError)) return giveUp(unreadable(errorMessage(error)));
    warn(error, builtInsUsed);
  }
  return file;
}

const listNames = cacheByFile((folder) => readdirSync(folder));

/** Gives the path of a name in a folder, whatever letter case it was saved in. */
export function findInAnyCase(parent: string, name: string): string | undefined {
  if (existsSync(join(parent, name))) return join(parent, name);
  try {
    const spellings = listNames(parent)?.filter((other) => isSameName(other, name));
    return spellings?.map((spelling) => join(parent, spelling)).find(existsSync);
  } catch {
    return undefined;
  }
}
