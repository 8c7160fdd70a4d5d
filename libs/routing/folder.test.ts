import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { cleanUp, scratchFolder } from '../../test/support/basics.js';
import { explainRouting, initRouting, openRules, route } from './index.js';
import { BUILT_IN_RULES } from './rules.js';

afterAll(cleanUp);

const language = 'en';

function folderWith(files) {
  const folder = scratchFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

function load(files) {
  return openRules({ folder: folderWith(files), searchIn: [], language }).current();
}

function choose(rules, message, changes = {}) {
  const settings = { enabled: true, profiles: { code: 'big', chat: 'small' }, language };
  return route({ message, hasImage: false, previousTools: [], rules, ...settings, ...changes });
}

const withRules = (...list) => load({ 'rules.json': JSON.stringify({ rules: list }) });

test.each([
  [{ contains: ['x', 'Été chaud'] }, 'un ete CHAUD', 'un été chaudement'],
  [{ contains: 'factur*' }, 'les factures', 'manufacture'],
  [{ contains: 'secret' }, 'a secret', 'https://example.org/secret'],
  [{ contains_all: ['a', 'b'] }, 'b a', 'a c'],
  [{ not_contains: ['a', 'b'] }, 'c', 'c b'],
  [{ starts_with: 'please tra*' }, '"Please translate', 'so please translate'],
  [{ min_words: 2, max_words: 3 }, 'a b', 'a b c d'],
  [{ max_words: 1, contains: 'a' }, 'a', 'b'],
])('the rule %j matches %j and not %j', (conditions, yes, no) => {
  const { rules } = withRules({ use: 'Mine', ...conditions });
  expect(choose(rules, yes)).toEqual({
    model: 'Mine',
    profile: 'explicit',
    reason: "rule 'rule 1'",
  });
  expect(choose(rules, no).model).toBe('small');
});

test('min_words sees the length of a message that is not read in full', () => {
  const { rules } = withRules({ use: 'long', min_words: 100_000 });
  expect(choose(rules, 'la '.repeat(101_000)).model).toBe('long');
  expect(choose(rules, 'la '.repeat(99_000)).model).toBe('small');
});

test('the first enabled rule wins, unless routing is off', () => {
  const { rules } = withRules(
    { name: 'off', enabled: false, use: 'code', contains: 'git' },
    { name: 'first', use: 'chat', contains: 'git' },
    { name: 'second', use: 'code', contains: 'git' },
  );
  expect(choose(rules, '`git`')).toMatchObject({ model: 'small', reason: "rule 'first'" });
  expect(choose(rules, 'git', { enabled: false }).reason).toBe('default');
  expect(choose(rules, 'git', { profiles: { code: 'big' } })).toEqual({
    model: 'big',
    profile: 'code',
    reason: "rule 'first' (no chat model on this endpoint)",
  });
});

test('keywords.json adds to the lists and removes from them', () => {
  const { rules } = load({
    'keywords.json': JSON.stringify({
      code_words: { add: ['Modèle'], remove: ['Git'] },
      code_stems: ['kuber*'],
      file_extensions: ['.XYZ'],
      web_phrases: ['ask around'],
      follow_up_max_words: 1,
    }),
  });
  const messages = ['modele', 'git', 'kuberish', 'a.xyz', 'ask around, bug', 'yes', 'yes yes'];
  expect(messages.map((text) => choose(rules, text, { previousTools: ['sh'] }).profile)).toEqual(
    'code chat code code chat code chat'.split(' '),
  );
});

const CLEAN = '{\n"rules": [{"use": "code", "enabled": true, "contains": ["été"]}]\n}';

test.each([
  ['a BOM and CRLF', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
  ['UTF-16', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le')],
  ['Windows-1252', Buffer.from(CLEAN, 'latin1')],
  ['comments', `// mine\n${CLEAN.replace('"use"', '/* x */ "_why": 1, "use"')}`],
  ['trailing commas', CLEAN.replaceAll(']', ',]')],
  ['capitals', CLEAN.toUpperCase()],
])('a file with %s works like a clean one', (_, content) => {
  const { rules, warnings } = load({ 'Rules.JSON': content });
  expect(warnings).toEqual([]);
  expect(choose(rules, 'été')).toEqual({ model: 'big', profile: 'code', reason: "rule 'rule 1'" });
});

test.each([
  ['rules.json', '{\r\n"rules": [\r\n}', /invalid JSON \(\w+\) at line 3/],
  ['rules.json', '[]', "'rules.json' must be an object at line 1"],
  ['rules.json', ' '.repeat(256 * 1024 + 1), 'over 256 KB'],
  ['rules.json', '['.repeat(200_000), 'cannot be read'],
  [
    'rules.json',
    Buffer.from(CLEAN.replace(/\P{ASCII}/u, '\uFFFD')),
    'not saved as UTF-8 at line 2',
  ],
  ['models.json', '{"code": "a",\n"chat": "b c"}', /'chat' must be a model name .* line 2/],
  ['models.json', '{"code": "a",\n"CODE": "b"}', "repeated key 'code' at line 2"],
  ['keywords.json', '{"web_words": ["a"],\n"webwords": []}', "unknown key 'webwords' at line 2"],
  ['keywords.json', '{"web_words": {"add": ["a",\n"b c"]}}', 'single words at line 2'],
  ['keywords.json', '{"code_words": ["c++"]}', 'single words at line 1'],
  ['keywords.json', '{"follow_up_max_words": 51}', 'from 1 to 50 at line 1'],
])('mistake %# in %s gives one warning and the built-in values', (name, content, why) => {
  const { rules, warnings } = load({ [name]: content });
  expect(warnings).toEqual([expect.stringMatching(`^${name}: .*; the built-in values are used.$`)]);
  expect(warnings[0]).toMatch(why);
  expect(rules).toEqual(BUILT_IN_RULES);
});

test.each([
  ['{"usee": "code", "contains": "a"}', "unknown key 'usee'"],
  ['{"contains": "a"}', "'use' must be code, chat, vision or a model name"],
  ['{"use": "code", "contains": [1]}', "'contains' must be made of words or phrases"],
  ['{"use": "code", "min_words": -1}', "'min_words' must be a whole number, 0 or more"],
  ['{"use": "code", "contains": [""]}', 'a rule with no condition'],
  ['null', "'rule 1' must be an object"],
])('the rule %s is skipped and the next one stands', (rule, why) => {
  const { rules, warnings } = load({
    'rules.json': `{"rules": [\n${rule},\n{"use": "code", "contains": "a"}]}`,
  });
  expect(warnings).toEqual([`rules.json: ${why} at line 2; the rule is skipped.`]);
  expect(choose(rules, 'a').reason).toBe("rule 'rule 2'");
});

test('only the first 200 rules are used', () => {
  const { rules, warnings } = withRules(
    ...Array.from({ length: 201 }, (_, index) => ({ use: 'code', contains: `w${index + 1}` })),
  );
  expect([choose(rules, 'w200').profile, choose(rules, 'w201').profile]).toEqual(['code', 'chat']);
  expect(warnings).toEqual(['rules.json: over 200 rules at line 1; the rest are skipped.']);
});

test('edits apply at the next call, and a warning comes once per version of a file', () => {
  const [first, second] = [scratchFolder(), folderWith({ 'LLMRoutingRules/models.json': '{' })];
  const source = openRules({ searchIn: [first, second], language });
  const file = join(second, 'LLMRoutingRules/models.json');
  expect(source.current().warnings).toHaveLength(1);
  expect(source.current().warnings).toEqual([]);
  writeFileSync(file, '{{');
  expect(source.current().warnings).toHaveLength(1);
  writeFileSync(file, '{"chat": "new"}');
  expect(source.current().rules.models).toEqual({ chat: 'new' });

  mkdirSync(join(first, 'LLMRoutingRules'));
  expect(source.current().rules.models).toEqual({});
  renameSync(file, join(first, 'LLMRoutingRules/models.json'));
  expect(source.current().rules.models).toEqual({ chat: 'new' });
  rmSync(join(first, 'LLMRoutingRules'), { recursive: true });
  expect(source.current().rules).toEqual(BUILT_IN_RULES);
});

test('a file that disappears gives one warning', () => {
  const folder = folderWith({ 'models.json': '{"chat": "own"}' });
  const source = openRules({ folder, searchIn: [], language });
  expect(source.current().warnings).toEqual([]);
  rmSync(join(folder, 'models.json'));
  expect([...source.current().warnings, ...source.current().warnings]).toEqual([
    'models.json: no longer there; the built-in values are used.',
  ]);
});

test('a named folder that is missing warns once, and no other is used', () => {
  const parent = folderWith({ 'llmroutingrules/models.json': '{"chat": "x"}' });
  const folder = join(parent, 'absent');
  const source = openRules({ folder, searchIn: [parent], language });
  expect(source.current()).toEqual({
    rules: BUILT_IN_RULES,
    warnings: [`${folder}: no such folder; the built-in values are used.`],
  });
  expect(source.current().warnings).toEqual([]);
  expect(openRules({ searchIn: [parent], language }).current().rules.models.chat).toBe('x');
});

test("init writes files that change nothing, with valid examples, and keeps the user's", () => {
  const cwd = scratchFolder();
  const folder = join(cwd, 'LLMRoutingRules');
  const init = () => initRouting({ cwd, language }).map((line) => line.split(' ')[0]);
  expect(init()).toEqual(['created', 'created', 'created', 'refreshed', 'refreshed']);
  expect(openRules({ searchIn: [cwd], language }).current()).toEqual({
    rules: BUILT_IN_RULES,
    folder,
    warnings: [],
  });
  const examples = JSON.parse(readFileSync(join(folder, 'rules.json'), 'utf8'))['_examples'];
  expect(withRules(...examples).rules.userRules).toHaveLength(3);

  writeFileSync(join(folder, 'rules.json'), 'mine');
  writeFileSync(join(folder, 'README.md'), 'stale');
  expect(init()).toEqual(['kept', 'kept', 'kept', 'refreshed', 'refreshed']);
  expect(readFileSync(join(folder, 'rules.json'), 'utf8')).toBe('mine');
  expect(readFileSync(join(folder, 'README.md'), 'utf8')).toContain('# Routing rules');
});

test('explain gives the choice, the warnings and a note when routing is off', () => {
  const folder = folderWith({ 'models.json': '{"x": 1}' });
  const options = { searchIn: [], configured: {}, isAlbert: true, defaultModel: 'one' };
  expect(
    explainRouting({ ...options, folder, message: 'a\nb', enabled: false, language: 'fr' }),
  ).toEqual([
    'Message : a b',
    `Règles  : ${folder}`,
    'Modèle  : deepseek-v4-flash',
    'Profil  : code',
    'Raison  : par défaut',
    'Alerte  : models.json: clé inconnue « x » à la ligne 1; les valeurs intégrées sont utilisées.',
    expect.stringMatching(/^Note {4}: /),
    expect.stringContaining('sans historique'),
  ]);
  expect(explainRouting({ ...options, message: 'Hi', enabled: true, language })).toContain(
    'Rules   : built-in (no LLMRoutingRules folder found)',
  );
});

test.each([
  ['models.json', [], 'un objet'],
  ['models.json', { code: 'a b' }, 'un nom de modèle sans espace'],
  ['keywords.json', { follow_up_max_words: 51 }, 'un entier de 1 à 50'],
  ['keywords.json', { code_words: 'a' }, 'une liste'],
  ['keywords.json', { code_words: ['a b'] }, 'composé de mots seuls'],
  ['keywords.json', { code_phrases: ['!'] }, "composé de mots ou d'expressions"],
  ['rules.json', { rules: 1 }, 'une liste'],
  ['rules.json', { rules: [1] }, 'un objet'],
  ['rules.json', { rules: [{ use: 'a b' }] }, 'code, chat, vision ou un nom de modèle'],
  ['rules.json', { rules: [{ use: 'a', name: 1 }] }, 'un texte'],
  ['rules.json', { rules: [{ use: 'a', enabled: 1 }] }, 'true ou false'],
  ['rules.json', { rules: [{ use: 'a', contains: '!' }] }, "composé de mots ou d'expressions"],
  ['rules.json', { rules: [{ use: 'a', min_words: -1 }] }, 'un entier positif ou nul'],
])('in French, %s with %j asks for %s', (name, content, expected) => {
  const folder = folderWith({ [name]: JSON.stringify(content) });
  const { warnings } = openRules({ folder, searchIn: [], language: 'fr' }).current();
  expect(warnings).toEqual([expect.stringContaining(`doit être ${expected} à la ligne 1`)]);
});
