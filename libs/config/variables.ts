import { resolve } from 'node:path';
import { parse } from 'dotenv';
import { statIfThere } from '#base/disk';
import { ConfigError, readTextFile } from './files.js';
import { Scalars } from './scalars.js';

export type Environment = Record<string, string | undefined>;

export interface Given {
  value: unknown;
  /** Where it was set, for error messages. */
  origin: string;
}

const SECRETS = new Set([
  'ERRAND_API_KEY',
  'ERRAND_API_KEYS',
  'ERRAND_MODEL_KEY',
  'ERRAND_REDIS_URL',
  'ERRAND_SENTINEL_PASSWORD',
  'ERRAND_WEBHOOK_SECRET',
  'ERRAND_SECRET_PASSWORD',
  'ALBERT_API_KEY',
  'CSAGENT_API_KEY',
]);

const ALIASES: Partial<Record<string, string>> = {
  ERRAND_MODEL_URL: 'CSAGENT_ENDPOINT',
  ERRAND_MODEL_KEY: 'ALBERT_API_KEY',
  ERRAND_CODE_MODEL: 'CSAGENT_MODEL_CODE',
  ERRAND_CHAT_MODEL: 'CSAGENT_MODEL_CHAT',
  ERRAND_VISION_MODEL: 'CSAGENT_VISION_MODEL',
  ERRAND_TRANSCRIBE_MODEL: 'CSAGENT_TRANSCRIBE_MODEL',
  ERRAND_ROUTING: 'CSAGENT_ROUTING',
  ERRAND_RULES: 'CSAGENT_ROUTING_RULES',
  ERRAND_LANG: 'CSAGENT_LANG',
};

/**
 * Kubernetes gives each pod variables for each Service of its namespace. For one named `errand` they
 * are `ERRAND_PORT=tcp://10.0.0.1:80`, `ERRAND_PORT_80_TCP_ADDR`, `ERRAND_SERVICE_HOST` and the like.
 */
function isServiceLink(name: string, value = ''): boolean {
  if (name.endsWith('_PORT') && /^(tcp|udp|sctp):\/\//.test(value)) return true;
  return /_SERVICE_(HOST|PORT(_\w+)?)$|_PORT_\d+_(TCP|UDP|SCTP)(_[A-Z]+)?$/.test(name);
}

const toVariableName = (setting: string): string => `ERRAND_${setting.toUpperCase()}`;

/** The process's variables over those of `.env`. An empty one counts as not set. */
export class Variables {
  private readonly values: Environment;
  private readonly cwd: string;
  readonly dotenv: string;
  readonly hasDotenv: boolean;

  constructor({ env, cwd, home = cwd }: { env: Environment; cwd: string; home?: string }) {
    this.cwd = cwd;
    this.dotenv = resolve(cwd, home, '.env');
    // A folder of that name is usually a Python environment.
    this.hasDotenv = statIfThere(this.dotenv)?.isFile() ?? false;
    const saved = this.hasDotenv ? parse(readTextFile(this.dotenv)) : {};
    const all = [...Object.entries(saved), ...Object.entries(env)];
    this.values = Object.fromEntries(all.filter(([, value]) => value?.trim()));
  }

  get(name: string): string | undefined {
    const value = Object.hasOwn(this.values, name) ? this.values[name]?.trim() : undefined;
    const file = SECRETS.has(name) ? this.values[`${name}_FILE`] : undefined;
    if (file === undefined) return value;
    if (value !== undefined) throw new ConfigError(`Set ${name} or ${name}_FILE, not both.`);
    const path = resolve(this.cwd, file);
    const content = readTextFile(path).trim();
    if (content === '') throw new ConfigError(`${name}_FILE: ${path} is empty.`);
    return content;
  }

  startingWith(prefix: string): Environment {
    const names = Object.keys(this.values).filter((name) => name.startsWith(prefix));
    return Object.fromEntries(names.map((name) => [name, this.get(name)]));
  }

  required(name: string): string {
    const value = this.get(name);
    if (value === undefined) throw new ConfigError(`the variable ${name} is not set.`);
    return value;
  }

  secretFiles(): string[] {
    const named = [...SECRETS].flatMap((name) => this.values[`${name}_FILE`] ?? []);
    return [this.dotenv, ...named].map((file) => resolve(this.cwd, file));
  }

  setting(setting: string): Given | undefined {
    const name = toVariableName(setting);
    for (const origin of [name, ALIASES[name] ?? []].flat()) {
      const value = this.get(origin);
      if (value !== undefined && !isServiceLink(origin, value)) return { value, origin };
    }
    return undefined;
  }

  /** Unknown `ERRAND_` variables only get a warning, because scripts set them too. */
  describeUnknown(): string[] {
    const settings = [...Object.keys(Scalars.shape), 'config', 'repo_token', 'url'];
    const known = new Set([
      ...settings.map(toVariableName),
      ...[...SECRETS].flatMap((name) => [name, `${name}_FILE`]),
    ]);
    return Object.keys(this.values)
      .filter((name) => /^ERRAND_/i.test(name) && !known.has(name))
      .filter((name) => !isServiceLink(name, this.values[name]))
      .map((name) => `${name} is not a setting of errand, and has no effect.`);
  }
}
