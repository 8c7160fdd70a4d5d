// Prints what the errand in the current directory offers, one fact to a line. It is a program of its
// own, so that it can load a release's modules as well as this checkout's.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import type * as Commander from 'commander';
import { z } from 'zod';
import type * as Config from '#config';

const [part, scratch = '', ...args] = process.argv.slice(2);
const require = createRequire(resolve('package.json'));

function printAndExit(facts: string[]): never {
  writeFileSync(1, facts.join('\n'));
  process.exit(0);
}

/** Every way to call a command: with each number of arguments, and each spelling of each flag. */
function listCalls(command: Commander.Command, path: string): string[] {
  const needed = command.options.filter((option) => option.mandatory).map(({ flags }) => flags);
  const call = [path, ...needed].join(' ');
  const most = command.registeredArguments.length;
  const least = command.registeredArguments.filter(({ required }) => required).length;
  return [
    ...Array.from({ length: most - least + 1 }, (_, extra) => call + ' ARG'.repeat(least + extra)),
    ...command.options.flatMap(({ short, long, required, optional }) =>
      [short, long].flatMap((flag) => [
        ...(flag && !required ? [`${call} ${flag}`] : []),
        ...(flag && (required || optional) ? [`${call} ${flag} VALUE`] : []),
      ]),
    ),
    ...command.commands.flatMap((child) =>
      [child.name(), ...child.aliases()].flatMap((name) => listCalls(child, `${path} ${name}`)),
    ),
  ];
}

/** Reads the commands at the moment of parsing, because `--help` leaves out the hidden flags. */
async function probeCommands(): Promise<void> {
  // oxlint-disable-next-line typescript/no-unsafe-assignment -- the probed checkout's own copy
  const { Command }: typeof Commander = require('commander');
  Command.prototype.parse = Command.prototype.parseAsync = function (this: Commander.Command) {
    return printAndExit(listCalls(this, ['errand', ...args].join(' ')));
  };
  process.argv = [process.execPath, resolve('bin/errand.js'), ...args];
  await import(pathToFileURL(resolve('bin/errand.js')).href);
}

/** The keys and the fixed words that a schema accepts. `*` stands for any name. */
function listKeys(schema: z.core.$ZodType, path: string): string[] {
  const below = (child: z.core.$ZodType, key: string): string[] => {
    const place = path ? `${path}.${key}` : key;
    return [place, ...listKeys(child, place)];
  };
  const same = (child: z.core.$ZodType): string[] => listKeys(child, path);
  if (schema instanceof z.ZodObject)
    return Object.entries<z.core.$ZodType>(schema.shape).flatMap(([key, one]) => below(one, key));
  if (schema instanceof z.ZodRecord) return below(schema.valueType, '*');
  if (schema instanceof z.ZodEnum) return schema.options.map((word) => `${path}: ${word}`);
  if (schema instanceof z.ZodUnion) return schema.options.flatMap(same);
  if (schema instanceof z.ZodPipe) return [schema.in, schema.out].flatMap(same);
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable)
    return same(schema.unwrap());
  if (schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault)
    return same(schema.unwrap());
  return schema instanceof z.ZodArray ? same(schema.element) : [];
}

/** Finds a file's schema, which need not be exported, by seeing which one refuses an unknown key. */
function listKeysOfFile(read: (file: string) => unknown): string[] {
  const file = join(scratch, 'unknown.yaml');
  writeFileSync(file, 'no_such_key: 1');
  let refuser: unknown;
  z.config({ customError: (issue) => void (refuser ??= issue.inst) });
  describeResult(() => read(file));
  if (!(refuser instanceof z.ZodObject)) throw new Error('No schema refused an unknown key.');
  return listKeys(refuser, '');
}

function describeResult(action: () => unknown): string {
  try {
    return inspect(action(), { depth: null });
  } catch (error) {
    return String(error);
  }
}

/** A variable counts if it changes the settings, or if code outside the settings looks it up. */
function listVariables(config: typeof Config, keys: string[]): string[] {
  const code = ['dist/apps', 'dist/libs']
    .flatMap((top) =>
      readdirSync(top, { recursive: true, encoding: 'utf8' }).map((name) => join(top, name)),
    )
    .filter((path) => path.endsWith('.js'))
    .map((path) => ({ path, text: readFileSync(path, 'utf8') }));
  const names = [
    ...code.flatMap(({ text }) => text.match(/\b(ERRAND|CSAGENT|ALBERT)_[A-Z_]+/g) ?? []),
    ...keys.filter((key) => /^\w+$/.test(key)).map((key) => `ERRAND_${key.toUpperCase()}`),
  ];
  const describeSettings = (env: Record<string, string>): string =>
    describeResult(() => {
      const sources = { flags: {}, env, cwd: scratch };
      return [{ ...config.loadSettings(sources), warnings: [] }, config.locateVault(sources)];
    });
  const defaults = describeSettings({});
  const isLookedUp = (name: string): boolean =>
    code.some(
      ({ path, text }) =>
        !path.startsWith('dist/libs/config') && new RegExp(`'${name}'|env\\.${name}\\b`).test(text),
    );
  return [...new Set(names.flatMap((name) => [name, `${name}_FILE`]))].filter(
    (name) => describeSettings({ [name]: '4321' }) !== defaults || isLookedUp(name),
  );
}

async function probeSettings(): Promise<void> {
  // oxlint-disable-next-line typescript/no-unsafe-assignment -- the probed checkout's own copy
  const config: typeof Config = await import(pathToFileURL(require.resolve('#config')).href);
  const keys = listKeysOfFile((file) =>
    config.loadSettings({ flags: { config: file }, env: {}, cwd: scratch }),
  );
  const sources = { flags: { agents_dir: scratch }, env: {}, cwd: scratch };
  const agentKeys = listKeysOfFile(() =>
    config.watchConfig(sources, config.loadSettings(sources), () => undefined),
  );
  printAndExit([
    ...listVariables(config, keys),
    ...keys.map((key) => `errand.yaml ${key}`),
    ...agentKeys.map((key) => `agent.yaml ${key}`),
  ]);
}

async function probeSdk(): Promise<void> {
  const { listTypes } = await import('./sdk-types.js');
  const sdk: unknown = await import(pathToFileURL(require.resolve('errand/client')).href);
  const values = Object.keys(sdk ?? {});
  printAndExit([...values.map((name) => `value ${name}`), ...listTypes(process.cwd(), values)]);
}

if (part === 'commands') await probeCommands();
if (part === 'settings') await probeSettings();
if (part === 'sdk') await probeSdk();
