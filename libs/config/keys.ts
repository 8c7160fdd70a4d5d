import { createHash, randomBytes, randomUUID } from 'node:crypto';
import { linkSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { errorCode } from '#base';
import { KeyLimits, KeyName, type KeyRequest, ModelName, parseRequest } from '#protocol';
import { ConfigError, readTextFile } from './files.js';
import { Numeric, WebhookSecret } from './scalars.js';

const DIGEST_PREFIX = 'sha256:';

const Secret = z
  .string()
  .regex(/^[!-~]+$/, 'a secret must be printable ASCII without spaces')
  .refine(
    (secret) => !secret.startsWith(DIGEST_PREFIX) || /^sha256:[\da-f]{64}$/i.test(secret),
    'sha256: must be followed by 64 hex digits',
  );

const limit = (name: keyof KeyLimits): z.ZodType<number> =>
  Numeric.pipe(KeyLimits.shape[name].unwrap());

const KeySettings = z.strictObject({
  secrets: z.array(Secret).default([]),
  admin: z.boolean().optional(),
  manage: z.boolean().optional(),
  max_running: limit('max_running').optional(),
  max_queued: limit('max_queued').default(100_000),
  requests_per_minute: limit('requests_per_minute').optional(),
  tokens_per_day: limit('tokens_per_day').optional(),
  usd_per_day: limit('usd_per_day').optional(),
  disk_mb: limit('disk_mb').optional(),
  max_schedules: limit('max_schedules').default(1000),
  ticks_per_hour: limit('ticks_per_hour').default(20_000),
  agents: z.array(KeyName).min(1).optional(),
  models: z.array(ModelName).min(1).optional(),
  webhook_secret: WebhookSecret.optional(),
});

export const KeysSection = z.record(KeyName, KeySettings);
export type KeysSection = z.infer<typeof KeysSection>;

/** Without a list of `agents` or `models`, a key may use any. */
export interface ApiKey extends Omit<z.infer<typeof KeySettings>, 'secrets'> {
  name: string;
  /** A key has several digests while one secret replaces another. */
  digests: string[];
  admin: boolean;
  /** An admin that may also act for other keys, and make and revoke keys. */
  manage: boolean;
  /** A channel acts with the key. Its sessions are different people's, so none recalls another. */
  isolatesSessions?: boolean;
}

interface NamedSecret {
  name: string;
  secret: string;
}

export function hashSecret(secret: string): string {
  return DIGEST_PREFIX + createHash('sha256').update(secret).digest('hex');
}

export function newSecret(): string {
  return `errand_${randomBytes(24).toString('hex')}`;
}

/** `name:secret`, separated by commas or line breaks. A bare secret is named `default`. */
export function parseKeyList(list: string): NamedSecret[] {
  const entries = list.split(/[,\n]/).flatMap((entry) => entry.trim() || []);
  if (entries.length === 0) throw new ConfigError('ERRAND_API_KEYS holds no key.');
  return entries.map((entry, index) => {
    const colon = entry.startsWith(DIGEST_PREFIX) ? -1 : entry.indexOf(':');
    const name = colon < 0 ? 'default' : entry.slice(0, colon).trim();
    const secret = entry.slice(colon + 1).trim();
    const [badName] = KeyName.safeParse(name).error?.issues ?? [];
    const problem = badName
      ? `the name ${badName.message}`
      : Secret.safeParse(secret).error?.issues[0]?.message;
    if (problem) throw new ConfigError(`ERRAND_API_KEYS, entry ${index + 1}: ${problem}.`);
    return { name, secret };
  });
}

/** A key may have its secret in a variable and its limits in the file. */
export function mergeKeys(fromFile: KeysSection, fromVariables: NamedSecret[]): ApiKey[] {
  const entries = new Map(Object.entries(fromFile));
  for (const { name, secret } of fromVariables) {
    const entry = entries.get(name) ?? KeySettings.parse({});
    entries.set(name, { ...entry, secrets: [...entry.secrets, secret] });
  }
  const keys = [...entries].map(([name, { secrets, ...entry }]): ApiKey => ({
    ...entry,
    name,
    digests: secrets.map((secret) =>
      secret.startsWith(DIGEST_PREFIX) ? secret.toLowerCase() : hashSecret(secret),
    ),
    admin: entry.admin ?? (entry.manage === true || name === 'admin'),
    manage: entry.manage ?? (name === 'admin' && entry.admin !== false),
  }));
  const holders = new Map<string, string>();
  for (const { name, digests, admin, manage } of keys) {
    if (manage && !admin)
      throw new ConfigError(`keys.${name} cannot have manage with admin: false.`);
    if (digests.length === 0) throw new ConfigError(`keys.${name} has no secret.`);
    for (const digest of digests) {
      const other = holders.get(digest) ?? name;
      if (other !== name)
        throw new ConfigError(`The keys ${other} and ${name} have the same secret.`);
      holders.set(digest, name);
    }
  }
  return keys;
}

/** A key that was made through the API, as yet without digests. Its name gives it no right. */
export function toStoredKey({ name, ...given }: KeyRequest): ApiKey {
  const {
    secrets: digests,
    manage = false,
    admin = manage,
    ...rest
  } = parseRequest(KeySettings, given);
  return { ...rest, name, digests: [...digests], admin, manage };
}

export function adminKeyFile(dataFolder: string): string {
  return join(dataFolder, 'admin.key');
}

/** The `admin` key that is made once for a data folder when no key is configured. */
export function ensureAdminKey(dataFolder: string): {
  keys: ApiKey[];
  secret: string;
  file: string;
} {
  const file = adminKeyFile(dataFolder);
  const draft = `${file}.${randomUUID()}`;
  try {
    writeFileSync(draft, `${newSecret()}\n`, { mode: 0o600, flush: true });
    // Linking fails if the file exists, so processes that start together agree on one whole file.
    linkSync(draft, file);
  } catch (error) {
    if (errorCode(error) !== 'EEXIST' && errorCode(error) !== 'ENOSPC') throw error;
  } finally {
    rmSync(draft, { force: true });
  }
  const secret = readTextFile(file, 'utf-8').trim();
  if (!Secret.safeParse(secret).success)
    throw new ConfigError(`${file} holds no usable secret. Delete it to get a new one.`);
  return { keys: mergeKeys({}, [{ name: 'admin', secret }]), secret, file };
}
