// What `errand channel login` stores. It is encrypted where ERRAND_SECRET_PASSWORD is set.
import { randomBytes } from 'node:crypto';
import { mkdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { parseJson } from '#base';
import { replaceFiles, unlessMissing } from '#base/disk';
import { NewerFormatError } from '#protocol';
import { ConfigError } from './files.js';
import type { Settings } from './load.js';
import { seal, Sealed, unseal } from './secrets.js';

const FORMAT = 1;
const PASSWORD = 'ERRAND_SECRET_PASSWORD';

const LoginFile = z.object({
  format: z.int(),
  plain: z.string().optional(),
  sealed: Sealed.optional(),
});

type Place = Pick<Settings, 'data' | 'variable'>;

const locate = ({ data }: Place, name: string): string => join(data, 'channels', `${name}.json`);

export async function writeChannelLogin(place: Place, name: string, login: string): Promise<void> {
  const password = place.variable(PASSWORD);
  const stored =
    password === undefined
      ? { plain: login }
      : { sealed: seal(password, randomBytes(16), `channel ${name}`, login) };
  const path = locate(place, name);
  const content = `${JSON.stringify(LoginFile.encode({ format: FORMAT, ...stored }))}\n`;
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await replaceFiles([{ path, content }], dirname(path));
}

/** Throws a `ConfigError` with the remedy if there is no login that can be used. */
export async function readChannelLogin(place: Place, name: string): Promise<string> {
  const path = locate(place, name);
  const remedy = `Run errand channel login ${name}.`;
  const text = await unlessMissing(readFile(path, 'utf8'));
  if (text === undefined) throw new ConfigError(`It is not linked yet. ${remedy}`);
  const { format = FORMAT, plain, sealed } = LoginFile.safeParse(parseJson(text)).data ?? {};
  if (format > FORMAT) throw new NewerFormatError(path, format, FORMAT);
  if (plain !== undefined) return plain;
  if (!sealed) throw new ConfigError(`${path} is damaged. ${remedy}`);
  const password = place.variable(PASSWORD);
  const login = password && unseal(password, `channel ${name}`, sealed);
  if (login) return login;
  throw new ConfigError(`${PASSWORD} does not open its login. ${remedy}`);
}
