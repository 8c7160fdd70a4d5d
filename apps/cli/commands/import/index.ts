// `errand import agent-cpp`. It replaces nothing, so it is safe to run again.
import { existsSync, realpathSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { replaceFiles } from '#base/disk';
import { ConfigError, loadSettings, type Settings } from '#config';
import { KeyName, parseOrThrow } from '#protocol';
import { requireServicePlatform } from '../../platform.js';
import type { ImportFlags } from '../../program.js';
import { listKeyNames } from '../../settings.js';
import { print } from '../../terminal/output.js';
import { convertConfig } from './config.js';
import { findInstallation, type Installation } from './installation.js';
import { Report } from './report.js';
import { importSessions } from './sessions.js';
import { copyTools } from './tools.js';

const OPEN_NETWORK = `As in agent.cpp, the agent runs commands without asking, and may reach any public host.
So a page or a message that misleads the model can make it send your conversations and files anywhere.
To narrow that, list hosts in place of network: ['*'] in agents/default.yaml.
Servers on this machine or its network are reached only if you add them there.
`;

export async function importAgentCpp(source: string, flags: ImportFlags): Promise<void> {
  const { key = 'admin' } = flags;
  parseOrThrow(KeyName, key, ({ message }) => new ConfigError(`--key ${message}.`));
  const from = findInstallation(source, flags.workspace);
  const out = resolve(flags.out ?? '.');
  requireOutside(from, out, 'Name a new folder with --out.');
  const readSettings = (): Settings => loadSettings({ flags: {}, env: process.env, cwd: out });
  const { sandbox, data } = readSettings();
  requireServicePlatform(sandbox);
  requireOutside(from, data, 'Choose another ERRAND_DATA.');
  const report = new Report();
  // The config is written last, so a folder that has one is set up, and its agent is the user's own.
  const config = ['errand.yaml', 'errand.yml'].find((name) => existsSync(join(out, name)));
  if (config) report.kept.push(`${config}, so no settings, persona or tools were imported`);
  else await setUpFolder(from, { out, key }, report);

  const settings = readSettings();
  await importSessions(from, { settings, key }, report);

  const keys = listKeyNames(settings);
  const advice = [
    report.imported.includes('agents/default.yaml') && OPEN_NETWORK,
    !keys.includes(key) && `The config has no key ${key}. \`errand key create ${key}\` makes it.`,
    report.leftOut.some((line) => line.includes('errand secret set')) &&
      `Run the commands above in ${out}. First put ERRAND_SECRET_PASSWORD=<a password of your choice> in its .env.`,
    `To start errand, run \`errand serve\` in ${out}.`,
  ];
  print(`${report.toString()}\n\n${advice.filter(Boolean).join('\n')}`);
}

async function setUpFolder(
  from: Installation,
  { out, key }: { out: string; key: string },
  report: Report,
): Promise<void> {
  const config = convertConfig(from, key, report);
  // Commands run as another user, who has to be able to read the tools.
  process.umask(0o022);
  await mkdir(out, { recursive: true });
  for (const [name, content] of [...(await copyTools(from, out, report)), ...config]) {
    const path = join(out, name);
    const isNew = !existsSync(path);
    if (isNew) await replaceFiles([{ path, content }], out);
    report[isNew ? 'imported' : 'kept'].push(name);
  }
}

function requireOutside({ root, workspace }: Installation, path: string, remedy: string): void {
  const real = join(resolveLinks(path), sep);
  const holder = [root, workspace].find((folder) =>
    real.startsWith(join(realpathSync(folder), sep)),
  );
  if (holder) throw new ConfigError(`The import changes nothing in ${holder}. ${remedy}`);
}

/** For a path whose last parts may not exist yet. */
function resolveLinks(path: string): string {
  return existsSync(path) ? realpathSync(path) : join(resolveLinks(dirname(path)), basename(path));
}
