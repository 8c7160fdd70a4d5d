import type { Api } from '#api';
import { createLogger, type Logger } from '#base/telemetry';
import { type ApiKey, ConfigError, ensureAdminKey, type LiveConfig, type Settings } from '#config';
import { recoverDisk } from '#workspace';
import { ensureModel, hasProvider } from '../install/model.js';
import { installPrograms, programsFor } from '../install/packages.js';
import { stopRequested } from '../lifecycle.js';
import { requireServicePlatform } from '../platform.js';
import { startSandbox, startService } from '../service.js';
import { type Flags, prepareDataFolder, readSettings, watchSettings } from '../settings.js';
import { print } from '../terminal/output.js';
import { isLoopback } from './chat-api/admit.js';

export async function serve(command: 'serve' | 'api' | 'worker', flags: Flags): Promise<void> {
  const settings = readSettings(flags);
  // An API runs no commands.
  requireServicePlatform(command === 'api' ? 'none' : settings.sandbox);
  if (command !== 'serve' && !settings.redis_url) {
    throw new ConfigError(
      `errand ${command} needs ERRAND_REDIS_URL. errand serve starts a Redis of its own.`,
    );
  }
  if (command === 'worker' && !hasProvider(settings)) {
    throw new ConfigError(
      'errand worker needs ERRAND_MODEL_URL, or providers in its config file. errand serve starts a model of its own.',
    );
  }
  prepareDataFolder(settings.data);
  const logger = await createLogger(settings.log_level);
  for (const warning of settings.warnings) logger.warn(warning);
  await recoverDisk({ dataFolder: settings.data, floorMb: settings.min_free_mb, logger });
  if (command === 'serve') await installPrograms(programsFor(settings));

  const access = command === 'worker' ? undefined : loadAccess(settings);
  // The API's modules load while the sandbox is tried.
  const [sandbox] = await Promise.all([
    command === 'api' ? undefined : startSandbox(settings, logger),
    access && import('#api'),
  ]);
  const local = sandbox && (await ensureModel(settings, logger));
  const config = watchSettings({ ...flags, ...local }, logger);
  const keys = access && watchKeys(config, access, logger);
  const stop = stopRequested();
  const api = await startService(settings, { config, keys, sandbox }, logger);
  if (api && access) {
    const link = command === 'serve' ? await issueLink(api, settings, access) : undefined;
    print(banner(api.url, access, link));
  }
  await stop;
  logger.info('stopping');
}

interface Access {
  keys: ApiKey[];
  secret?: string;
  file?: string;
}

function loadAccess(settings: Settings): Access {
  return settings.keys.length > 0 ? { keys: settings.keys } : ensureAdminKey(settings.data);
}

/** The key that errand made for itself is in force only as long as no key is configured. */
function watchKeys(config: LiveConfig, { keys, file }: Access, logger: Logger): () => ApiKey[] {
  let hasWarned = false;
  return () => {
    const configured = config.settings().keys;
    if (configured.length === 0) return keys;
    const isKept = (): boolean =>
      configured.some(({ digests }) => digests.some((one) => keys[0]?.digests.includes(one)));
    if (file && !hasWarned && !isKept()) {
      hasWarned = true;
      const remedy = 'To keep it, add its secret to keys.admin.secrets.';
      logger.warn(`The key in ${file} no longer works, now that keys are configured. ${remedy}`);
    }
    return configured;
  };
}

/** Output is often kept where people who have no key can read it, and they must not get in by it. */
async function issueLink(
  api: Api,
  settings: Settings,
  access: Access,
): Promise<string | undefined> {
  const isReachable = !isLoopback(settings.host) || settings.public_url !== undefined;
  if (isReachable && !process.stdout.isTTY && access.secret === undefined) return undefined;
  const key = access.keys.find(({ manage }) => manage) ?? access.keys[0];
  // The service starts while Redis is away too.
  return key && api.issueLink(key).catch(() => undefined);
}

/** errand never prints a configured secret, so the curl line takes one from a variable. */
function banner(url: string, { keys, secret, file }: Access, link?: string): string {
  const key = secret
    ? `The key "admin" is kept in ${file}.`
    : `Set KEY to the secret of one of your keys (${keys.map(({ name }) => name).join(', ')}).`;
  const page = link
    ? `This link opens the console, once, within 10 minutes. errand login prints another.\n\n  ${link}`
    : 'The console is at /. It takes a key, or a link from errand login.';
  return `errand is listening on ${url}, with its API reference at /docs.
${key} Try:

  curl '${url}/v1/jobs?wait=300' -H "Authorization: Bearer ${secret ?? '$KEY'}" -H 'Content-Type: application/json' -d '{"prompt":"Write a haiku to haiku.txt, then count its words with wc."}'

${page}
`;
}
