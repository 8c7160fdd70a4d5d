// errand.yaml, the agent and its persona.
import { ConfigError, readTextFile } from '#config';
import { convertChannels } from './channels.js';
import { CppSettings, type Installation, listNames } from './installation.js';
import { convertMcp } from './mcp.js';
import { convertProviders } from './providers.js';
import type { Report } from './report.js';
import { toYaml } from './yaml.js';

const REASONS = new Map([
  ['max_context', "errand fits a conversation to its model's own window"],
  ['stream', 'each request chooses whether it streams'],
  ['webui_password', 'the console takes a key, or a link from `errand login`'],
  ['filesystem', "the console's chat has a switch for opening its files"],
  [
    'permissions',
    'write `approvals` in agents/default.yaml. Until then, built-in tools do not ask',
  ],
]);

/** What agent.cpp itself keeps in a workspace. */
const OWN_NAMES = /^(sessions|memorys|tools|tokens|sys|assets|webui\.(html|log))$/;
const MAX_NAMED_FILES = 20;

/** Gives the files' texts by their paths in the new folder. It writes nothing. */
export function convertConfig(
  from: Installation,
  key: string,
  report: Report,
): Map<string, string> {
  const { settings } = from;
  const persona = readTextFile(from.personaFile);
  const providers = convertProviders(from, report);
  if (!providers) {
    const faults = report.leftOut.join('\n');
    throw new ConfigError(`The current provider in settings.json cannot be used.\n${faults}`);
  }
  const channels = convertChannels(from, key, report);
  const mcp = convertMcp(from, report);
  for (const name of Object.keys(settings).filter((one) => !Object.hasOwn(CppSettings.shape, one)))
    report.leaveOut(`The setting ${name}`, REASONS.get(name) ?? 'errand has no such setting');
  report.leaveOut(
    `The names ${settings.user_name} and ${settings.agent_name}`,
    'the model is told only the names that agents/default.txt has',
  );
  reportOtherFiles(from, report);

  const steps = settings.max_mpc_rounds;
  const agent = [
    'instructions_file: default.txt',
    '# It can read the summaries of the other sessions, as with mem-keys and mem-get.',
    'recall: key',
    '# With *, the agent can send whatever it has read to any public host. List hosts to narrow that.',
    '# Add a private one that a tool needs, such as localhost:8000.',
    "network: ['*']",
    ...(steps ? ['# This was max_mpc_rounds.', ...toYaml({ limits: { steps } })] : []),
    ...(Object.keys(mcp.approvals).length > 0 ? toYaml({ approvals: mcp.approvals }) : []),
  ];
  return new Map([
    ['agents/default.txt', persona],
    ['agents/default.yaml', `${agent.join('\n')}\n`],
    ['errand.yaml', `${[...providers, ...channels, ...mcp.lines].join('\n')}\n`],
  ]);
}

function reportOtherFiles(from: Installation, report: Report): void {
  const paths = [
    ...listNames(from, '.').filter(
      (name) => !OWN_NAMES.test(name) && name !== from.settings.prompt,
    ),
    ...listNames(from, 'assets').flatMap((name) => (name === 'messages' ? [] : `assets/${name}`)),
  ];
  const more = paths.length > MAX_NAMED_FILES ? ` and ${paths.length - MAX_NAMED_FILES} more` : '';
  if (paths.length > 0) {
    report.leaveOut(
      `The workspace's ${paths.slice(0, MAX_NAMED_FILES).join(', ')}${more}`,
      'each session has a workspace of its own. Upload what one needs in the console',
    );
  }
  const system = listNames(from, 'sys');
  if (system.includes('cs.txt'))
    report.leaveOut('sys/cs.txt', 'errand explains its own tools to the model');
  if (system.includes('data.json'))
    report.leaveOut('The token counts in sys/data.json', 'errand counts only what it has spent');
}
