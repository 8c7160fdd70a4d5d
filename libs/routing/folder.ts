import { readdirSync, type Stats, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { messageOf } from '#base';
import { readTextFile } from '#config';
import { Mistake, parseJson } from './json-file.js';
import { isSameName } from './profiles.js';
import { BUILT_IN_RULES, type FileParser, RULE_FILES, type Rules } from './rules.js';
import { type Language, TEXTS, type Texts } from './texts.js';

export const FOLDER_NAME = 'LLMRoutingRules';

const MAX_KILOBYTES = 256;

export interface RulesOptions {
  /** Named by the user. If it is missing there is a warning, and no other folder is tried. */
  folder?: string;
  /** Where to look for LLMRoutingRules, in order. */
  searchIn: readonly string[];
  language: Language;
}

export interface CurrentRules {
  rules: Rules;
  /** The folder in use, if there is one. */
  folder?: string;
  /** Only those that no earlier call has given. */
  warnings: string[];
}

export interface RulesSource {
  /** Never throws. Costs a few stats unless something has changed. */
  current: () => CurrentRules;
}

interface Entry {
  path: string;
  stats: Stats;
}

export function openRules({ folder: named, searchIn, language }: RulesOptions): RulesSource {
  const texts = TEXTS[language];
  const find = entryFinder();
  const loaded = new Map<string, { stamp: string; part: Partial<Rules> }>();
  let wasMissing = false;

  function findFolder(): string | undefined {
    const candidates = named
      ? [entryAt(resolve(named))]
      : searchIn.map((parent) => find(resolve(parent), FOLDER_NAME));
    return candidates.find((entry) => entry?.stats.isDirectory())?.path;
  }

  function current(): CurrentRules {
    const warnings: string[] = [];
    const folder = findFolder();
    if (named && !folder && !wasMissing) {
      warnings.push(`${texts.warnings.noFolder(named)}; ${texts.warnings.builtInsUsed}.`);
    }
    wasMissing = !folder;

    const rules = { ...BUILT_IN_RULES };
    for (const [name, parse] of Object.entries(RULE_FILES)) {
      const file = folder && find(folder, name);
      if (!file) continue;
      const stamp = stampOf(file);
      if (loaded.get(name)?.stamp !== stamp) {
        const part = loadFile(file, parse, texts, (text) => warnings.push(`${name}: ${text}`));
        loaded.set(name, { stamp, part });
      }
      Object.assign(rules, loaded.get(name)?.part);
    }
    return { rules, folder, warnings };
  }

  return { current };
}

function loadFile(
  { path, stats }: Entry,
  parse: FileParser,
  texts: Texts,
  report: (warning: string) => void,
): Partial<Rules> {
  const { warnings } = texts;
  let text = '';
  const warn = (mistake: Mistake, consequence: string): void => {
    const line = text.slice(0, mistake.offset).split('\n').length;
    report(`${mistake.message} ${warnings.atLine(line)}; ${consequence}.`);
  };
  const giveUp = (why: string): Partial<Rules> => {
    report(`${why}; ${warnings.builtInsUsed}.`);
    return {};
  };

  // Reading a named pipe would wait for ever.
  if (!stats.isFile()) return giveUp(warnings.notAFile);
  if (stats.size > MAX_KILOBYTES * 1024) return giveUp(warnings.tooLarge(MAX_KILOBYTES));
  try {
    text = readTextFile(path);
    return parse(parseJson(text, texts), texts, warn);
  } catch (error) {
    if (!(error instanceof Mistake)) return giveUp(warnings.unreadable(messageOf(error)));
    warn(error, warnings.builtInsUsed);
    return {};
  }
}

/** Finds a name in any letter case. A folder is listed again only when it has changed. */
export function entryFinder(): (parent: string, name: string) => Entry | undefined {
  const listings = new Map<string, { stamp: string; names: string[] }>();
  return (parent, name) => {
    const exact = entryAt(join(parent, name));
    if (exact) return exact;
    const folder = entryAt(parent);
    if (!folder) return undefined;

    const stamp = stampOf(folder);
    const key = join(parent, name);
    if (listings.get(key)?.stamp !== stamp) {
      listings.set(key, { stamp, names: namesIn(parent).filter((one) => isSameName(one, name)) });
    }
    const spelling = listings.get(key)?.names[0];
    return spelling ? entryAt(join(parent, spelling)) : undefined;
  };
}

/** The change time also moves when a file is made readable, or replaced with its date kept. */
function stampOf({ path, stats }: Entry): string {
  return [path, stats.mtimeMs, stats.ctimeMs, stats.size].join(' ');
}

function entryAt(path: string): Entry | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats && { path, stats };
  } catch {
    return undefined;
  }
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}
