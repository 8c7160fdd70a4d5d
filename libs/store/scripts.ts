import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { NewerFormatError } from '#protocol';
import { asUnavailable } from './connection.js';

const SCRIPTS = [
  'announce',
  'append',
  'archived',
  'cancel',
  'claim',
  'count-request',
  'delete-session',
  'distill',
  'end',
  'expire-session',
  'forget',
  'get-job',
  'list-jobs',
  'list-sessions',
  'open-session',
  'overdue',
  'park',
  'ping',
  'read-log',
  'read-usage',
  'release',
  'seize',
  'settle',
  'spend',
  'submit',
  'sweep',
] as const;
export type ScriptName = (typeof SCRIPTS)[number];

export interface ScriptReply {
  due: string[];
  verdict: string;
  values: unknown[];
}

const Reply = z.tuple([z.array(z.string()), z.string()], z.unknown());
const require = createRequire(import.meta.url);

function expand(name: string, included: Set<string>): string {
  if (included.has(name)) return '';
  included.add(name);
  return readFileSync(require.resolve(`#store/lua/${name}.lua`), 'utf8').replace(
    /^--- @include (\S+)/gm,
    (_, include: string) => expand(`include/${include}`, included),
  );
}

export function defineScripts(redis: Redis): void {
  for (const name of SCRIPTS) {
    const included = new Set<string>();
    const lua = expand('include/base', included) + expand(name, included);
    redis.defineCommand(`errand:${name}`, { lua, numberOfKeys: 0 });
  }
}

export async function runScript(
  redis: Redis,
  name: ScriptName,
  args: object,
  texts: string[],
): Promise<ScriptReply> {
  const command: unknown = Reflect.get(redis, `errand:${name}`);
  if (typeof command !== 'function') throw new Error(`The script ${name} is not defined.`);
  let raw: unknown;
  try {
    raw = await command.call(redis, [JSON.stringify(args), ...texts]);
  } catch (error) {
    throw asUnavailable(error);
  }
  const [due, verdict, ...values] = Reply.parse(raw);
  if (verdict === 'newer_format') {
    throw new NewerFormatError(
      'The data in Redis (errand:format)',
      Number(values[0]),
      Number(values[1]),
    );
  }
  return { due, verdict, values };
}

export const Strings = z.array(z.string());

/** A Redis hash as scripts return it. */
export const Hash = Strings.transform((flat) =>
  Object.fromEntries(
    flat.flatMap((name, at) => (at % 2 === 0 ? [[name, flat[at + 1] ?? '']] : [])),
  ),
);
