import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { loadSettings, watchConfig } from '#config';
import { type Local, openLocal } from '#local';
import { openServices } from '#runtime';
import { onCleanup, scratchFolder } from './basics.js';
import { startSandbox } from './workspace.js';

export interface TestLocal {
  local: Local;
  workspace: string;
  memory: string;
  /** The state folder, which has the logs of turns. */
  state: string;
}

/** `openLocal` in this process, on a new directory. `cwd` may have an errand.yaml and agents. */
export async function openTestLocal(modelUrl: string, cwd = scratchFolder()): Promise<TestLocal> {
  const [scratch, state] = [scratchFolder(), scratchFolder()];
  const workspaces = join(scratchFolder(), 'workspaces');
  const workspace = join(workspaces, 'directory');
  mkdirSync(workspace, { recursive: true });
  const sources = { flags: {}, env: { ERRAND_MODEL_URL: modelUrl }, cwd };
  const logger = { warn: (): void => undefined, debug: (): void => undefined };
  const services = openServices({
    worker: 'test',
    config: watchConfig(sources, loadSettings(sources), logger.warn),
    sandbox: (await startSandbox({ workspaces, asUser: true })).sandbox,
    logger,
  });
  const memory = join(workspace, 'agent_memory');
  process.env.XDG_STATE_HOME = state;
  const local = await openLocal({ services, workspace, memory, scratch });
  onCleanup(() => local.close().then(services.close));
  return { local, workspace, memory, state };
}
