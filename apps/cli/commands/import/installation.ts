// Finds an agent.cpp installation, and reads the files that its user writes.
import { readdirSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import * as jsonc from 'jsonc-parser';
import { z } from 'zod';
import { nestsDeeperThan } from '#base';
import { statIfThere } from '#base/disk';
import { ConfigError, readTextFile } from '#config';
import { ModelName, parseOrThrow } from '#protocol';

const MAX_DEPTH = 64;

/** Each entry is checked where it is used, so that a bad one does not take the others with it. */
export const Entries = z.array(z.unknown()).max(500).default([]);

export const CppSettings = z.looseObject({
  workspace: z.string().min(1).default('./workspace/'),
  model: ModelName,
  prompt: z.string().min(1).default('agent.txt'),
  user_name: z.string().default('user'),
  agent_name: z.string().default('assistant'),
  max_mpc_rounds: z.int().min(1).max(10_000).optional(),
  /** Earlier versions have this in place of `providers`. */
  server_address: z.string().optional(),
  current_provider: z.string().optional(),
  providers: Entries,
  channels: Entries,
});

export interface Installation {
  /** The folder that agent.cpp is started in. */
  root: string;
  workspace: string;
  settings: z.infer<typeof CppSettings>;
  personaFile: string;
}

/** `given` is a folder with a settings.json, or the file that agent.cpp's `--settings` named. */
export function findInstallation(given: string, movedWorkspace?: string): Installation {
  const file = statIfThere(given)?.isFile() ? resolve(given) : resolve(given, 'settings.json');
  const root = dirname(file);
  const settings = readJsonFile(file, CppSettings);
  const workspace = resolve(movedWorkspace ?? resolve(root, withSlashes(settings.workspace)));
  if (!statIfThere(workspace)?.isDirectory()) {
    throw new ConfigError(
      `The workspace ${workspace} is not a folder. If it has moved, name it with --workspace.`,
    );
  }
  const personaFile = resolve(workspace, withSlashes(settings.prompt));
  return { root, workspace, settings, personaFile };
}

/** The installation may have been copied from Windows. */
function withSlashes(path: string): string {
  return path.replaceAll('\\', '/');
}

/** Comments and trailing commas are allowed, since agent.cpp's own example has comments. */
export function readJsonFile<T>(file: string, schema: z.ZodType<T>): T {
  const text = readTextFile(file);
  if (nestsDeeperThan(text, MAX_DEPTH))
    throw new ConfigError(`${file}: nests over ${MAX_DEPTH} levels deep.`);
  const errors: jsonc.ParseError[] = [];
  const value: unknown = jsonc.parse(text, errors, { allowTrailingComma: true });
  if (errors[0]) {
    const line = text.slice(0, errors[0].offset).split('\n').length;
    const fault = jsonc.printParseErrorCode(errors[0].error);
    throw new ConfigError(`${file}:${line}: not valid JSON (${fault}).`);
  }
  return parseOrThrow(schema, value, ({ message }) => new ConfigError(`${file}: ${message}.`));
}

export function parseEntry<T>(schema: z.ZodType<T>, entry: unknown): T {
  return parseOrThrow(schema, entry, ({ message }) => new Error(message));
}

/** The names in a folder of the workspace, in order. A missing folder has none. */
export function listNames({ workspace }: Installation, folder: string): string[] {
  const path = join(workspace, folder);
  return statIfThere(path)?.isDirectory() ? readdirSync(path).toSorted() : [];
}
