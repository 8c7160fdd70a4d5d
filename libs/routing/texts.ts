export type Language = 'en' | 'fr';

/** Takes the language from the flag, the variables or the system. Any but French gives English. */
export function detectLanguage(
  flag: string | undefined,
  env: Record<string, string | undefined>,
): Language {
  const chosen = [flag, env.CSAGENT_LANG].find((name) => /^\s*(en|fr)/i.test(name ?? ''));
  const locale =
    chosen ||
    env.LC_ALL ||
    env.LC_MESSAGES ||
    env.LANG ||
    Intl.DateTimeFormat().resolvedOptions().locale;
  return /^\s*fr(ench|an[cç]ais)?(?![a-z])/i.test(locale) ? 'fr' : 'en';
}

const en = {
  reasons: {
    explicit: '--model',
    image: 'image in the conversation',
    default: 'default',
    rule: (name: string): string => `rule '${name}'`,
    noChatModel: ' (no chat model on this endpoint)',
    backtick: 'code in the message',
    attachment: 'attached file',
    path: 'file path',
    fileName: 'file name',
    action: (word: string): string => `action on your computer ('${word}')`,
    web: (word: string): string => `web search ('${word}')`,
    link: 'link',
    mentionsCode: 'mentions code',
    mentions: (word: string): string => `mentions '${word}'`,
    followsSearch: 'follows a web search',
    followsTools: 'follows a turn that used tools',
    general: 'general question',
    chatModel: (model: string, why: string): string => `chat model '${model}' ${why}`,
    notListed: "not in the endpoint's model list",
    unavailable: 'reported unavailable',
    cannotChat: (type: string): string => `type '${type}' cannot chat`,
  },
  warnings: {
    noFolder: (folder: string): string => `${folder}: no such folder`,
    unreadable: (why: string): string => `cannot be read (${why})`,
    tooLarge: (kilobytes: number): string => `over ${kilobytes} KB`,
    invalidJson: (why: string): string => `invalid JSON (${why})`,
    fileGone: 'no longer there',
    notAFile: 'not a file',
    notUnicode: 'text that is not saved as UTF-8',
    unknownKey: (key: string): string => `unknown key '${key}'`,
    repeatedKey: (key: string): string => `repeated key '${key}'`,
    mustBe: (key: string, what: string): string => `'${key}' must be ${what}`,
    noCondition: 'a rule with no condition',
    tooManyRules: (limit: number): string => `over ${limit} rules`,
    atLine: (line: number): string => `at line ${line}`,
    builtInsUsed: 'the built-in values are used',
    ruleSkipped: 'the rule is skipped',
    restSkipped: 'the rest are skipped',
  },
  explain: {
    message: 'Message : ',
    rules: 'Rules   : ',
    model: 'Model   : ',
    profile: 'Profile : ',
    reason: 'Reason  : ',
    warning: 'Warning : ',
    note: 'Note    : ',
    builtIn: 'built-in (no LLMRoutingRules folder found)',
    routingOff: 'routing is off, so the code model answers and no rule is tried.',
    caveat:
      "This assumes no history, image or --model, and does not consult the server's model list.",
    usage: 'Usage: errand --explain-routing "<message>"',
  },
  init: {
    created: 'created',
    kept: 'kept',
    refreshed: 'refreshed',
    cannotWrite: (why: string): string => `Cannot write the routing rules: ${why}`,
    models: 'The model of each profile; null keeps the default. See README.md.',
    keywords: 'Words to add to or remove from the lists in keywords.defaults.json.',
    rules: 'Tried in order, before the word lists. Move an example into "rules" to use it.',
    defaults: 'The built-in lists, for reference. This file is never read: edit keywords.json.',
    readme: `# Routing rules

These files choose the model for each message. An edit applies to the next message.
They may hold comments and trailing commas. Keys that start with \`_\` are ignored.

- \`models.json\`: the \`code\`, \`chat\` and \`vision\` models. A setting beats this file.
- \`keywords.json\`: words to \`add\` to or \`remove\` from the lists in \`keywords.defaults.json\`.
- \`rules.json\`: your rules; the first that matches wins. \`use\` is \`code\`, \`chat\`, \`vision\` or a
  model name. All its conditions must hold: \`contains\`, \`contains_all\`, \`not_contains\`,
  \`starts_with\`, \`min_words\`, \`max_words\`. A final \`*\` matches the start of a word.

To try them: \`errand --explain-routing "your message"\`
`,
  },
};

export type Texts = typeof en;

/** What a value must be, as the schemas of the rule files say it. */
const EXPECTED_IN_FRENCH: Partial<Record<string, string>> = {
  'an object': 'un objet',
  'a list': 'une liste',
  'a text': 'un texte',
  'true or false': 'true ou false',
  'a model name without spaces': 'un nom de modèle sans espace',
  'code, chat, vision or a model name': 'code, chat, vision ou un nom de modèle',
  'made of single words': 'composé de mots seuls',
  'made of words or phrases': "composé de mots ou d'expressions",
  'a whole number, 0 or more': 'un entier positif ou nul',
  'a whole number from 1 to 50': 'un entier de 1 à 50',
};

const fr: Texts = {
  reasons: {
    explicit: '--model',
    image: 'image dans la conversation',
    default: 'par défaut',
    rule: (name) => `règle « ${name} »`,
    noChatModel: ' (pas de modèle de conversation sur ce serveur)',
    backtick: 'code dans le message',
    attachment: 'fichier joint',
    path: 'chemin de fichier',
    fileName: 'nom de fichier',
    action: (word) => `action sur votre ordinateur (« ${word} »)`,
    web: (word) => `recherche web (« ${word} »)`,
    link: 'lien',
    mentionsCode: 'parle de code',
    mentions: (word) => `mentionne « ${word} »`,
    followsSearch: 'fait suite à une recherche web',
    followsTools: 'fait suite à un tour qui a utilisé des outils',
    general: 'question générale',
    chatModel: (model, why) => `modèle de conversation « ${model} » ${why}`,
    notListed: 'absent de la liste du serveur',
    unavailable: 'signalé indisponible',
    cannotChat: (type) => `de type « ${type} », qui ne converse pas`,
  },
  warnings: {
    noFolder: (folder) => `${folder}: dossier introuvable`,
    unreadable: (why) => `lecture impossible (${why})`,
    tooLarge: (kilobytes) => `plus de ${kilobytes} Ko`,
    invalidJson: (why) => `JSON invalide (${why})`,
    fileGone: 'fichier disparu',
    notAFile: "ce n'est pas un fichier",
    notUnicode: 'texte non enregistré en UTF-8',
    unknownKey: (key) => `clé inconnue « ${key} »`,
    repeatedKey: (key) => `clé répétée « ${key} »`,
    mustBe: (key, what) => `« ${key} » doit être ${EXPECTED_IN_FRENCH[what] ?? what}`,
    noCondition: 'règle sans condition',
    tooManyRules: (limit) => `plus de ${limit} règles`,
    atLine: (line) => `à la ligne ${line}`,
    builtInsUsed: 'les valeurs intégrées sont utilisées',
    ruleSkipped: 'la règle est ignorée',
    restSkipped: 'les suivantes sont ignorées',
  },
  explain: {
    message: 'Message : ',
    rules: 'Règles  : ',
    model: 'Modèle  : ',
    profile: 'Profil  : ',
    reason: 'Raison  : ',
    warning: 'Alerte  : ',
    note: 'Note    : ',
    builtIn: 'intégrées (aucun dossier LLMRoutingRules trouvé)',
    routingOff: "le routage est désactivé : le modèle de code répond, aucune règle n'est essayée.",
    caveat: 'Calculé sans historique, image ni --model, et sans la liste des modèles du serveur.',
    usage: 'Usage : errand --explain-routing "<message>"',
  },
  init: {
    created: 'créé',
    kept: 'conservé',
    refreshed: 'actualisé',
    cannotWrite: (why) => `Impossible d'écrire les règles de routage : ${why}`,
    models: 'Le modèle de chaque profil ; null garde celui par défaut. Voir README.md.',
    keywords: 'Mots à ajouter aux listes de keywords.defaults.json, ou à en retirer.',
    rules:
      "Essayées dans l'ordre, avant les listes. Déplacez un exemple dans rules pour l'activer.",
    defaults:
      "Les listes intégrées, pour mémoire. Ce fichier n'est pas lu : modifiez keywords.json.",
    readme: `# Règles de routage

Ces fichiers choisissent le modèle de chaque message. Une modification vaut dès le message suivant.
Commentaires et virgules finales sont admis. Les clés qui commencent par \`_\` sont ignorées.

- \`models.json\` : les modèles \`code\`, \`chat\` et \`vision\`. Un réglage l'emporte sur ce fichier.
- \`keywords.json\` : les mots à ajouter (\`add\`) aux listes de \`keywords.defaults.json\`, ou à en
  retirer (\`remove\`).
- \`rules.json\` : vos règles ; la première qui correspond l'emporte. \`use\` vaut \`code\`, \`chat\`,
  \`vision\` ou un nom de modèle. Toutes ses conditions doivent être vraies : \`contains\`,
  \`contains_all\`, \`not_contains\`, \`starts_with\`, \`min_words\`, \`max_words\`. Un \`*\` final
  désigne un début de mot.

Pour essayer : \`errand --explain-routing "votre message"\`
`,
  },
};

export const TEXTS: Record<Language, Texts> = { en, fr };
