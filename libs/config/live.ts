import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, messageOf } from '#base';
import { KeyName } from '#protocol';
import { type Agent, BUILT_IN_AGENT, readAgentFile } from './agent-file.js';
import { ConfigError } from './error.js';
import { loadSettings, type Settings, type Sources } from './load.js';
import { reloading } from './reloading.js';

/** The settings and agents as their files have them now. */
export interface LiveConfig {
  settings: () => Settings;
  /** Throws a `ConfigError` if the agent's file is broken and has never been good. */
  agent: (name: string) => Agent | undefined;
  /** Leaves out those that are broken. */
  agents: () => Agent[];
}

/** Every other setting is only read at start. */
const LIVE = new Set([
  'keys',
  'providers',
  'models',
  'model',
  'model_url',
  'model_key',
  'context_tokens',
  'code_model',
  'chat_model',
  'vision_model',
  'routing',
  'mcp',
  'transcribe_model',
  'search_url',
  'allow_hosts',
  'webhook_secret',
  'agents_dir',
  'tools_dir',
  'skills_dir',
  'secretFiles',
  'given',
  'warnings',
]);

/** Throws a `ConfigError` if an agent file is broken from the start. */
export function watchConfig(
  sources: Sources,
  first: Settings,
  warn: (message: string) => void,
): LiveConfig {
  const settings = reloading(
    {
      load: () => vetEdit(first, loadSettings(sources), warn),
      filesOf: (s) => s.secretFiles,
      warn,
    },
    first,
  );
  const known = new Map<string, () => Agent>();

  function agentAt(name: string, file: string): Agent {
    const current =
      known.get(file) ??
      reloading({
        load: () => readAgentFile(name, file, settings().lookUp),
        filesOf: ({ files }) => [...files, ...settings().secretFiles],
        warn,
      });
    known.set(file, current);
    return current();
  }

  function agent(wanted: string): Agent | undefined {
    const [found, twin] = agentFiles(settings().agents_dir).filter(
      ({ name }) => name.toLowerCase() === wanted.toLowerCase(),
    );
    if (found && twin) throw new ConfigError(`${found.file} and ${twin.file} name the same agent.`);
    if (found) return agentAt(found.name, found.file);
    return wanted === BUILT_IN_AGENT.name ? BUILT_IN_AGENT : undefined;
  }

  const names = (): string[] => [
    ...new Set([BUILT_IN_AGENT.name, ...agentFiles(settings().agents_dir).map(({ name }) => name)]),
  ];
  for (const name of names()) agent(name);
  return {
    settings,
    agent,
    agents: () =>
      names().flatMap((name) => {
        try {
          return agent(name) ?? [];
        } catch (error) {
          warn(messageOf(error));
          return [];
        }
      }),
  };
}

function vetEdit(first: Settings, edited: Settings, warn: (message: string) => void): Settings {
  if (first.keys.length > 0 && edited.keys.length === 0) {
    throw new ConfigError('The configuration has no key left.');
  }
  const before = new Map(Object.entries(first));
  const stuck = Object.entries(edited)
    .filter(([name]) => !LIVE.has(name))
    .filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(before.get(name)))
    .map(([name]) => (name === 'confinement' ? 'sandbox' : name));
  if (stuck.length > 0) warn(`A restart is needed for the change to ${stuck.join(', ')}.`);
  return edited;
}

function agentFiles(folder: string): { name: string; file: string }[] {
  try {
    return readdirSync(folder).flatMap((entry) => {
      const name = KeyName.safeParse(/^(.*)\.ya?ml$/i.exec(entry)?.[1]).data;
      if (name === undefined) return [];
      return { name: /^default$/i.test(name) ? 'default' : name, file: join(folder, entry) };
    });
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return [];
    throw new ConfigError(`agents_dir: ${messageOf(error)}`);
  }
}
