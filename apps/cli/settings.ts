import { accessSync, constants, mkdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { errorMessage } from '#base';
import type { Logger } from '#base/telemetry';
import {
  ConfigError,
  type LiveConfig,
  loadSettings,
  type Settings,
  type Sources,
  watchConfig,
} from '#config';

export type Flags = Record<string, string | undefined>;

export function serviceSources(flags: Flags): Sources {
  return { flags, env: process.env, cwd: process.cwd() };
}

export function readSettings(flags: Flags): Settings {
  return loadSettings(serviceSources(flags));
}

/**
 * The current directory may be a stranger's repository, so its files are not read. All that a local
 * mode wants of a data folder is the stored secrets, which lie beside the user's config file.
 */
export function localSources(flags: Flags): Sources {
  const home = join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'errand');
  return { ...serviceSources({ ...flags, data: home }), home };
}

export function readLocalSettings(flags: Flags): Settings {
  return loadSettings(localSources(flags));
}

export function watchSettings(flags: Flags, logger: Logger): LiveConfig {
  return watchConfig(serviceSources(flags), readSettings(flags), (message) => logger.warn(message));
}

/** With no key configured, a service makes one of its own. Keys made through the API are not listed. */
export function listKeyNames({ keys }: Settings): string[] {
  return keys.length > 0 ? keys.map(({ name }) => name) : ['admin'];
}

export function prepareDataFolder(folder: string): void {
  // Private files get their own mode. A stricter mask would shut a workspace's user out of its path.
  process.umask(0o022);
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    accessSync(folder, constants.W_OK);
  } catch (error) {
    throw new ConfigError(
      `The data folder cannot be written (${errorMessage(error)}). Set ERRAND_DATA to one that can.`,
    );
  }
}
