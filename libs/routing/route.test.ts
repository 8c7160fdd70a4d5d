import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { PROJECT } from '../../test/support/basics.js';
import { checkAgainstList, detectLanguage, resolveProfiles, route } from './index.js';
import { BUILT_IN_RULES } from './rules.js';

const profiles = { code: 'big', chat: 'small', vision: 'eye' };

function choose(message, changes = {}) {
  const settings = { enabled: true, profiles, rules: BUILT_IN_RULES, language: 'en' as const };
  return route({ message, hasImage: false, previousTools: [], ...settings, ...changes });
}

test.each([
  [{ explicitModel: 'x', hasImage: true }, 'x', 'explicit', '--model'],
  [{ hasImage: true, enabled: false }, 'eye', 'vision', 'image in the conversation'],
  [{ hasImage: true, profiles: { code: 'big' } }, 'big', 'vision', 'image in the conversation'],
  [{ enabled: false }, 'big', 'code', 'default'],
  [{ profiles: { code: 'big' } }, 'big', 'code', 'default'],
  [{ profiles: { code: 'big', chat: 'BIG' } }, 'big', 'code', 'default'],
  [{ language: 'fr' }, 'small', 'chat', 'question générale'],
])('with %j a greeting goes to %s', (changes, model, profile, reason) => {
  expect(choose('Hello', changes)).toEqual({ model, profile, reason });
});

test.each([
  ['news about `x`', 'code', 'code in the message'],
  ['https://example.org/`x`', 'code', 'code in the message'],
  ['the news [ATTACHED: x]', 'code', 'attached file'],
  ['open "./run"', 'code', 'file path'],
  ['(../up)', 'code', 'file path'],
  ['see ~/x, please', 'code', 'file path'],
  ['D:\\x', 'code', 'file path'],
  ['and/or 10/10/2026 in Washington, D.C.', 'chat', 'general question'],
  ['save the weather in «Été.TXT».', 'code', 'file name'],
  ['see a.c:42:7', 'code', 'file name'],
  ['Open the news', 'code', "action on your computer ('open')"],
  ['Télécharge-le-moi', 'code', "action on your computer ('telecharge-le-moi')"],
  ['ME\u0301TE\u0301O', 'chat', "web search ('meteo')"],
  ["l'actualité de Python", 'chat', "web search ('actualite')"],
  ['Search the web for git tips', 'chat', "web search ('search the web')"],
  ['Sum up https://example.org/open/a.py', 'chat', "web search ('link')"],
  ['A spider web, a search party', 'chat', 'general question'],
  ['Is C# hard?', 'code', 'mentions code'],
  ['Refactoring, in short', 'code', "mentions 'refactoring'"],
  ['The protest was a contest', 'chat', 'general question'],
  ['', 'chat', 'general question'],
])('%j goes to %s: %s', (message, profile, reason) => {
  expect(choose(message)).toMatchObject({ profile, reason });
});

test.each([
  ['yes', ['sh'], 'code', 'follows a turn that used tools'],
  ['Vas-y', ['web_search', 'sh'], 'code', 'follows a turn that used tools'],
  ['D’accord !', ['web_search', 'fetch_url'], 'chat', 'follows a web search'],
  ['ok 2 3 4 5 6 7 8', ['sh'], 'code', 'follows a turn that used tools'],
  ['ok 2 3 4 5 6 7 8 9', ['sh'], 'chat', 'general question'],
  ['yes', [], 'chat', 'general question'],
  ['Who was Ada?', ['sh'], 'chat', 'general question'],
  ['ok, save it in a.md', ['web_search'], 'code', 'file name'],
  ['ok, and the weather?', ['sh'], 'chat', "web search ('weather')"],
])('%j after %j goes to %s', (message, previousTools, profile, reason) => {
  expect(choose(message, { previousTools })).toMatchObject({ profile, reason });
});

test('only the ends of a long message are read, and a link cut there is no path', () => {
  const filler = 'la '.repeat(700_000);
  expect(choose(`git ${filler}`).profile).toBe('code');
  expect(choose(`${filler} git`).profile).toBe('code');
  expect(choose(`${filler} git ${filler}`).profile).toBe('chat');
  expect(choose(`${filler} https://example.org/${'ab/'.repeat(3000)} end`).profile).toBe('chat');
});

test('any text gets a short, well-formed reason', () => {
  const text = fc.string({ unit: 'binary', size: 'medium' });
  fc.assert(
    fc.property(fc.constantFrom('', 'debug', `debug${'x'.repeat(34)}𠀀`), text, (start, rest) => {
      const { reason } = choose(start + rest);
      expect(reason.length).toBeLessThan(80);
      expect(reason.isWellFormed()).toBe(true);
    }),
    { seed: 1 },
  );
});

/** Model-labelled. */
const PROMPTS = {
  code: `
    Which files changed since Monday?
    Make a folder for each year and sort my photos into them
    Write a query that joins two tables in Postgres
    The container keeps exiting, check the Docker logs
    Why won't this compile?
    Get rid of the stale branches
    Is anything listening on localhost?
    Pull the attachments out of the last mail
    Turn this list into YAML
    Launch the calculator
    Set up a virtualenv and install requests
    Kill the process that hogs the CPU
    Explain this stack trace
    Review my pull request
    Clone https://example.org/team/tool and look around
    Renomme-les par date
    Déploie la nouvelle version
    Pourquoi le serveur répond-il 502 ?
    Ajoute un index dans la base de données
    Enregistre la pièce jointe
    Désinstalle ce paquet
    Ouvrez-moi la calculatrice
    Débogue cette boucle
    Liste le contenu du répertoire
    Arrête le processus bloqué
    Écris un programme en Java`,
  chat: `
    How long do I boil an egg?
    Suggest a name for a grey kitten
    Who won the 1998 World Cup?
    Plan a table for twelve guests
    What is another word for happy?
    How do I train to run 10 km/h?
    How is a law passed, i.e. by whom?
    What does an executive assistant do?
    How should I react to criticism?
    Look it up online: the latest Python release
    What are today's headlines?
    Quel est le programme d'un bon week-end à Lyon ?
    Quel pull porter avec un jean ?
    Que s'est-il passé en 52 av. J.-C. ?
    Donne-moi une recette de crêpes
    Traduis « bonjour » en italien
    Cherchez en ligne les horaires du musée
    Que dit Wikipédia sur Linux ?
    Raconte-moi une blague`,
};

function misrouted(cases) {
  return cases
    .map((one) => ({ ...one, got: choose(one.prompt) }))
    .filter(({ profile, got }) => got.profile !== profile);
}

test('everyday prompts in English and French go to the right profile', () => {
  const cases = Object.entries(PROMPTS).flatMap(([profile, text]) =>
    text
      .trim()
      .split(/\n\s*/)
      .map((prompt) => ({ prompt, profile })),
  );
  expect(misrouted(cases)).toEqual([]);
});

const sharedFolder = process.env.SHARED_FOLDER ?? join(PROJECT, '..', 'shared');
const casesFile = join(sharedFolder, 'compat', 'csagent-routing-cases.json');

(existsSync(casesFile) ? describe : describe.skip)('with the CSAgent cases in ../shared', () => {
  test('each goes to its profile', () => {
    const cases = JSON.parse(readFileSync(casesFile, 'utf8'));
    expect(cases.length).toBeGreaterThan(0);
    expect(misrouted(cases)).toEqual([]);
  });
});

test('a setting beats models.json, which beats the default', () => {
  const settings = { configured: { code: 'set' }, isAlbert: true, defaultModel: 'one' };
  expect(resolveProfiles(settings, { models: { code: 'file', chat: '', vision: 'file' } })).toEqual(
    {
      code: 'set',
      chat: 'openweight-large',
      vision: 'file',
    },
  );
  expect(resolveProfiles({ ...settings, configured: {}, isAlbert: false }, BUILT_IN_RULES)).toEqual(
    {
      code: 'one',
      vision: 'one',
    },
  );
});

describe("the server's model list", () => {
  const context = { profiles, language: 'en' as const };
  const chat = choose('Hello');

  test.each([
    [undefined],
    [[]],
    [[{ id: 'SMALL' }]],
    [[{ id: 'x', aliases: ['Small'], status: 'available', type: 'image-text-to-text' }]],
  ])('%j keeps the chat model', (list) => {
    expect(checkAgainstList(chat, list, context)).toBe(chat);
  });

  test.each([
    [{ id: 'other' }, "not in the endpoint's model list"],
    [{ id: 'small', status: 'unavailable' }, 'reported unavailable'],
    [{ id: 'small', type: 'embeddings' }, "type 'embeddings' cannot chat"],
  ])('%j hands over to the code model', (listed, why) => {
    expect(checkAgainstList(chat, [listed], context)).toEqual({
      model: 'big',
      profile: 'code',
      reason: `chat model 'small' ${why}`,
    });
  });

  test('does not bear on other profiles', () => {
    const vision = choose('', { hasImage: true });
    expect(checkAgainstList(vision, [{ id: 'other' }], context)).toBe(vision);
  });
});

test.each([
  ['FR', { CSAGENT_LANG: 'en' }, 'fr'],
  ['de', { CSAGENT_LANG: 'fr', LC_ALL: 'en_US' }, 'fr'],
  [undefined, { LC_ALL: 'C', LANG: 'fr_FR.UTF-8' }, 'en'],
  [undefined, { LC_ALL: '', LC_MESSAGES: 'fr_CA', LANG: 'en_US' }, 'fr'],
  [undefined, { LANG: 'fr-BE' }, 'fr'],
])('the flag %j with %j gives the language %s', (flag, env, language) => {
  expect(detectLanguage(flag, env)).toBe(language);
});
