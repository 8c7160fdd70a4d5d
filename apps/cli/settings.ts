import { accessSync, constants, mkdirSync } from 'node:fs';
import { ConfigError, loadSettings, type Settings } from '#config';
import { messageOf } from '#protocol';

export type Flags = Record<string, string | undefined>;

export function readSettings(flags: Flags): Settings {
  return loadSettings({ flags, env: process.env, cwd: process.cwd() });
}

export function prepareDataFolder(folder: string): void {
  // What is private is made so where it is made. The way to a workspace must stay open to its owner.
  process.umask(0o022);
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    accessSync(folder, constants.W_OK);
  } catch (error) {
    throw new ConfigError(
      `The data folder cannot be written (${messageOf(error)}). Set ERRAND_DATA to one that can.`,
    );
  }
}
