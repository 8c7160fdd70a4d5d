// What `errand demo --ui` adds to the user's configuration, so that its examples can run.
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { oncePerObject } from '#base';
import { DEFAULT_MODEL_SETTINGS, type LiveConfig, type Settings } from '#config';
import { EXAMPLE_AGENTS, EXAMPLE_MODEL } from './examples.js';

/** Nothing is paid. This only gives the console some costs to show. */
const PRICE = { input: 3, output: 15 };

/** Gives the folder. */
export async function writeExampleAgents(data: string): Promise<string> {
  const folder = join(data, 'agents');
  await mkdir(folder);
  for (const [name, agent] of Object.entries(EXAMPLE_AGENTS))
    await writeFile(join(folder, `${name}.yaml`), JSON.stringify(agent));
  return folder;
}

/** The examples are always scripted, because a real model would not fail a check on cue. */
export function withExampleModel(config: LiveConfig, url: string): LiveConfig {
  const model = { ...DEFAULT_MODEL_SETTINGS, provider: EXAMPLE_MODEL, price: PRICE };
  const adapt = oncePerObject((settings: Settings) => ({
    ...settings,
    providers: { ...settings.providers, [EXAMPLE_MODEL]: { url } },
    models: { ...settings.models, [EXAMPLE_MODEL]: model },
  }));
  return { ...config, settings: () => adapt(config.settings()) };
}
