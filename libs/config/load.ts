import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { parseOrThrow } from '#protocol';
import { checkNames, ConfigFile, flattenScalars, SingleValue } from './config-file.js';
import { ConfigError, type LookUp, readYamlFile, type YamlFile } from './files.js';
import { type ApiKey, mergeKeys, parseKeyList } from './keys.js';
import { DeclaredInputs, loadEnvFiles, tidySections } from './mcp-sections.js';
import { jsonToYaml } from './pasted-json.js';
import { createLookUp } from './placeholders.js';
import { Scalars } from './scalars.js';
import { readSecret, secretsFolder, type Vault } from './secrets.js';
import { type Environment, type Given, Variables } from './variables.js';

const ALBERT_URL = 'https://albert.api.etalab.gouv.fr/v1';

export interface Settings extends Scalars, Pick<ConfigFile, 'models' | 'mcp' | 'channels'> {
  keys: ApiKey[];
  /** These include `default` if a model URL is set. */
  providers: ConfigFile['providers'];
  confinement: {
    memoryMb: number;
    jobMemoryMb?: number;
    processes: number;
    fileMb: number;
    readOnly: string[];
  };
  /** The folder of the config file, which need not exist. */
  configFolder: string;
  /** The files that the settings come from. They can hold secrets, so no job may see them. */
  secretFiles: string[];
  /** The config file and `.env`, if they exist. */
  loadedFiles: string[];
  /** The settings that were set somewhere, as opposed to left at their defaults. */
  given: Set<string>;
  warnings: string[];
  /** Gives `${NAME}` and `${secret:NAME}` their values. */
  lookUp: LookUp;
  /** Reads a variable of the process or of `.env`. */
  variable: (name: string) => string | undefined;
  variablesStartingWith: (prefix: string) => Environment;
}

export interface Sources {
  /** By setting name, such as `model_url`. */
  flags: Environment;
  env: Environment;
  cwd: string;
  /** Where errand.yaml and .env are looked for, if not in `cwd`. */
  home?: string;
}

/** `folder` is where a relative path starts: the config file's folder, or the working directory. */
type Located = Given & { folder: string };

/** A flag wins over a variable, which wins over the config file, which wins over the default. */
export function loadSettings(sources: Sources): Settings {
  const { cwd } = sources;
  const variables = new Variables(sources);
  const location = findConfigFile(sources, variables);
  const lookUp = createLookUp({
    variables,
    configFile: location.path,
    readSecret: (name) => readSecret(locateVault(sources), name),
    findDefault: (id) =>
      readConfigFile(location, DeclaredInputs, () => '').value.inputs.find(
        (input) => input.id === id,
      )?.default,
  });
  const file = readConfigFile(location, ConfigFile, lookUp);
  const { path, exists } = location;
  const { sandbox, keys, models, channels } = file.value;
  const { mcp, files: envFiles } = loadEnvFiles(file.value.mcp, dirname(path));
  const given = collectScalars(sources, variables, file, flattenScalars(file.value));
  const scalars = parseScalars(given, dirname(path), cwd);

  const providers = { ...file.value.providers };
  if (scalars.model_url !== undefined) {
    providers.default = { ...providers.default, url: scalars.model_url, key: scalars.model_key };
  }
  if (providers.default && scalars.model_api) {
    providers.default = { ...providers.default, api: scalars.model_api };
  }
  checkNames(file, providers);
  if (scalars.redis_replicas > 0 && scalars.redis_url === undefined) {
    const { origin } = given.get('redis_replicas') ?? {};
    throw new ConfigError(
      `${origin}: needs ERRAND_REDIS_URL, as errand's own Redis has no replica.`,
    );
  }

  const csagentSecret = variables.get('CSAGENT_API_KEY');
  const list = variables.get('ERRAND_API_KEYS') ?? (csagentSecret && `default:${csagentSecret}`);
  return {
    ...scalars,
    keys: mergeKeys(keys, list ? parseKeyList(list) : []),
    providers,
    models,
    mcp,
    channels,
    confinement: {
      memoryMb: sandbox.memory_mb,
      jobMemoryMb: sandbox.job_memory_mb,
      processes: sandbox.processes,
      fileMb: sandbox.file_mb,
      readOnly: sandbox.read_only.map((entry, index) =>
        checkMountable(resolve(dirname(path), entry), file.locate(['sandbox', 'read_only', index])),
      ),
    },
    configFolder: dirname(path),
    secretFiles: [path, ...variables.secretFiles(), ...envFiles, secretsFolder(scalars.data)],
    loadedFiles: [exists ? path : [], variables.hasDotenv ? variables.dotenv : []].flat(),
    given: new Set(given.keys()),
    warnings: variables.describeUnknown(),
    lookUp,
    variable: (name) => variables.get(name),
    variablesStartingWith: (prefix) => variables.startingWith(prefix),
  };
}

/** The hosts that a caller's `repo` or `webhook` may name. */
export function outsideNetwork({ allow_hosts }: Settings): { allow: string[]; setting: string } {
  return { allow: ['*', ...allow_hosts], setting: 'ERRAND_ALLOW_HOSTS' };
}

export function usesAlbert({ providers }: Settings): boolean {
  return providers.default?.url === ALBERT_URL;
}

/** Finds the stored secrets, even if the config file needs a missing one or has other mistakes. */
export function locateVault(sources: Sources): Vault {
  const variables = new Variables(sources);
  const OnlyData = z.object({ data: SingleValue });
  const location = findConfigFile(sources, variables);
  const none = (): string => '';
  const lookUp = createLookUp({
    variables,
    configFile: location.path,
    readSecret: none,
    findDefault: none,
  });
  const lenient: LookUp = (name) => {
    try {
      return lookUp(name);
    } catch {
      return '';
    }
  };
  const file = readConfigFile(location, OnlyData, lenient);
  const data = collectScalars(sources, variables, file, file.value).get('data');
  const only = new Map(data ? [['data', data]] : []);
  return {
    dataFolder: parseScalars(only, dirname(file.path), sources.cwd).data,
    password: variables.get('ERRAND_SECRET_PASSWORD'),
  };
}

/** The path of the config file, which need not exist. */
export function locateConfigFile(sources: Sources): string {
  return findConfigFile(sources, new Variables(sources)).path;
}

interface ConfigLocation {
  path: string;
  exists: boolean;
}

function findConfigFile({ flags, cwd, home = cwd }: Sources, variables: Variables): ConfigLocation {
  const named = flags.config ?? variables.get('ERRAND_CONFIG');
  const found = ['errand.yaml', 'errand.yml'].find((name) => existsSync(join(home, name)));
  const path = resolve(cwd, named ?? join(home, found ?? 'errand.yaml'));
  return { path, exists: (named ?? found) !== undefined };
}

function readConfigFile<T>(
  { path, exists }: ConfigLocation,
  schema: z.ZodType<T>,
  lookUp: LookUp,
): YamlFile<T> {
  if (!exists) return { path, value: schema.parse({}), locate: () => path };
  return readYamlFile(path, schema, lookUp, [], { toYaml: jsonToYaml, tidy: tidySections });
}

function collectScalars(
  { flags, cwd }: Sources,
  variables: Variables,
  { path, locate }: YamlFile<unknown>,
  saved: Record<string, unknown>,
): Map<string, Located> {
  const given = new Map<string, Located>();
  for (const name of Object.keys(Scalars.shape)) {
    const flag = { value: flags[name], origin: `--${name.replaceAll('_', '-')}` };
    const direct = flag.value ? flag : variables.setting(name);
    if (direct) given.set(name, { ...direct, folder: cwd });
    else if (saved[name] !== undefined && saved[name] !== '') {
      const origin = `${locate([name])}: ${name}`;
      given.set(name, { value: saved[name], origin, folder: dirname(path) });
    }
  }
  return given;
}

function parseScalars(given: Map<string, Located>, configFolder: string, cwd: string): Scalars {
  const hasAlbertKey = given.get('model_key')?.origin === 'ALBERT_API_KEY';
  const values = Object.fromEntries([...given].map(([name, { value }]) => [name, value]));
  const scalars = parseOrThrow(
    Scalars,
    { model_url: hasAlbertKey ? ALBERT_URL : undefined, ...values },
    ({ path: [name], field, message }) =>
      new ConfigError(`${given.get(String(name))?.origin}${message.slice(field.length)}.`),
  );
  const located = (name: string, value: string, otherwise = cwd): string =>
    /^[\w+]+:\/\//.test(value) ? value : resolve(given.get(name)?.folder ?? otherwise, value);
  return {
    ...scalars,
    data: located('data', scalars.data),
    redis_url: scalars.redis_url && located('redis_url', scalars.redis_url),
    local_model: scalars.local_model && located('local_model', scalars.local_model),
    rules: scalars.rules && located('rules', scalars.rules),
    agents_dir: located('agents_dir', scalars.agents_dir, configFolder),
    tools_dir: located('tools_dir', scalars.tools_dir, configFolder),
    skills_dir: located('skills_dir', scalars.skills_dir, configFolder),
  };
}

function checkMountable(folder: string, where: string): string {
  if (!existsSync(folder)) {
    throw new ConfigError(`${where}: sandbox.read_only: ${folder} does not exist.`);
  }
  if (/^\/($|(workspace|proc|dev)(\/|$)|(tmp|etc)$)/.test(folder)) {
    throw new ConfigError(`${where}: sandbox.read_only: the sandbox has a ${folder} of its own.`);
  }
  return folder;
}
