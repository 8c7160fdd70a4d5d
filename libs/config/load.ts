import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { parseOrThrow } from '#protocol';
import { ConfigFile } from './config-file.js';
import { ConfigError } from './error.js';
import { type ApiKey, mergeKeys, parseKeyList } from './keys.js';
import { Scalars } from './scalars.js';
import { type Environment, type Given, Variables } from './variables.js';
import { readYamlFile, type YamlFile } from './yaml-file.js';

const ALBERT = { model_url: 'https://albert.api.etalab.gouv.fr/v1', model: 'deepseek-v4-flash' };

export interface Settings extends Scalars {
  keys: ApiKey[];
  confinement: { memoryMb: number; processes: number; fileMb: number; readOnly: string[] };
  /** Files that can hold secrets, which no job may see. */
  secretFiles: string[];
  /** The settings that were set somewhere, as opposed to left at their defaults. */
  given: Set<string>;
  warnings: string[];
}

export interface Sources {
  /** By setting name, such as `model_url`. */
  flags: Environment;
  env: Environment;
  cwd: string;
}

/** A path counts from the folder of whatever named it. */
type Located = Given & { folder: string };

/** Flag, then variable, then config file, then default. */
export function loadSettings({ flags, env, cwd }: Sources): Settings {
  const variables = new Variables(env, cwd);
  const named = flags.config ?? variables.get('ERRAND_CONFIG');
  const path = named === undefined ? join(cwd, 'errand.yaml') : resolve(cwd, named);
  const file: YamlFile<ConfigFile> =
    named !== undefined || existsSync(path)
      ? readYamlFile(path, ConfigFile, variables.values)
      : { value: ConfigFile.parse({}), placeOf: () => path };
  const { sandbox, keys } = file.value;
  const saved: Record<string, unknown> = { ...file.value, sandbox: sandbox.mode };

  const given = new Map<string, Located>();
  for (const name of Object.keys(Scalars.shape)) {
    const flag = flags[name]
      ? { value: flags[name], origin: `--${name.replaceAll('_', '-')}` }
      : undefined;
    const direct = flag ?? variables.setting(name);
    if (direct) given.set(name, { ...direct, folder: cwd });
    else if (saved[name] !== undefined && saved[name] !== '') {
      given.set(name, {
        value: saved[name],
        origin: `${file.placeOf([name])}: ${name}`,
        folder: dirname(path),
      });
    }
  }

  const readOnly = sandbox.read_only.map((entry, index) => {
    const folder = resolve(dirname(path), entry);
    const place = file.placeOf(['sandbox', 'read_only', index]);
    if (!existsSync(folder))
      throw new ConfigError(`${place}: sandbox.read_only: ${folder} does not exist.`);
    if (/^\/($|(workspace|proc|dev)(\/|$)|(tmp|etc)$)/.test(folder)) {
      throw new ConfigError(`${place}: sandbox.read_only: the sandbox has a ${folder} of its own.`);
    }
    return folder;
  });
  const csagentSecret = variables.get('CSAGENT_API_KEY');
  const list = variables.get('ERRAND_API_KEYS') ?? (csagentSecret && `default:${csagentSecret}`);
  return {
    ...parseScalars(given, cwd),
    keys: mergeKeys(keys, list ? parseKeyList(list) : []),
    confinement: {
      memoryMb: sandbox.memory_mb,
      processes: sandbox.processes,
      fileMb: sandbox.file_mb,
      readOnly,
    },
    secretFiles: [path, ...variables.files],
    given: new Set(given.keys()),
    warnings: variables
      .unknown()
      .map((name) => `${name} is not a setting of errand, and has no effect.`),
  };
}

function parseScalars(given: Map<string, Located>, cwd: string): Scalars {
  const usesAlbert = given.get('model_key')?.origin === 'ALBERT_API_KEY' && !given.has('model_url');
  const values = Object.fromEntries([...given].map(([name, { value }]) => [name, value]));
  const scalars = parseOrThrow(
    Scalars,
    { ...(usesAlbert ? ALBERT : {}), ...values },
    ({ field, message }) =>
      new ConfigError(`${given.get(field)?.origin}${message.slice(field.length)}.`),
  );
  const located = (name: string, value: string): string =>
    /^\w+:\/\//.test(value) ? value : resolve(given.get(name)?.folder ?? cwd, value);
  return {
    ...scalars,
    data: located('data', scalars.data),
    redis_url: scalars.redis_url && located('redis_url', scalars.redis_url),
    local_model: scalars.local_model && located('local_model', scalars.local_model),
  };
}
