// A schedule's job as it is stored: what callers may read back, and a vault with the rest.
import { isDeepStrictEqual } from 'node:util';
import { keepRequest, withoutLogin } from '#agent';
import { parseJsonOrThrow, withoutNulls } from '#base';
import { type LiveConfig, seal, unseal } from '#config';
import { JobRequest, JsonObject, Refusal } from '#protocol';
import { readSalt, type ScheduleSettings, type Store, withoutDefaults } from '#store';

type Template = Pick<ScheduleSettings, 'job' | 'secrets' | 'vault'>;
type Owner = Record<'key' | 'name', string>;

const readPassword = (config: LiveConfig): string | undefined =>
  config.settings().variable('ERRAND_SECRET_PASSWORD');

/** With this, a vault that is moved to another schedule does not open. */
const toLabel = ({ key, name }: Owner): string => `schedule ${key} ${name}`;

export async function packJob(
  { store, config }: { store: Store; config: LiveConfig },
  owner: Owner,
  request: JobRequest,
): Promise<Template> {
  const { env, repo, setup, webhook } = request;
  const { fields, erased } = keepRequest(request);
  const shown = { ...fields, webhook: webhook && withoutLogin(webhook) };
  const job = JsonObject.parse(withoutDefaults(JobRequest, shown));
  const secrets = shown.webhook === webhook ? erased : [...erased, 'webhook'];
  const plain = secrets.length > 0 ? { env, repo, setup, webhook } : {};
  const password = readPassword(config);
  if (password === undefined || secrets.length === 0) return { job, secrets, vault: { plain } };
  const sealed = seal(password, await readSalt(store), toLabel(owner), JSON.stringify(plain));
  return { job, secrets, vault: { sealed } };
}

/** The fields of the job, with its secrets. */
export function unpackJob(config: LiveConfig, owner: Owner, { job, vault }: Template): JsonObject {
  if ('plain' in vault) return { ...job, ...vault.plain };
  const password = readPassword(config);
  const text = password && unseal(password, toLabel(owner), vault.sealed);
  if (text) return { ...job, ...JsonObject.parse(parseJsonOrThrow(text)) };
  const advice = 'Set the password that it was made with, or delete it and create it again.';
  const message = `ERRAND_SECRET_PASSWORD does not open the secrets of this schedule. ${advice}`;
  throw new Refusal('unavailable', message);
}

/**
 * Replaces fields of an unpacked job. A caller cannot read a secret to send it again, so a field that
 * comes without its secret keeps it. A token is not kept for another repository.
 */
export function changeJob(fields: JsonObject, shown: JsonObject, changes: JsonObject): JsonObject {
  const changed = { ...fields };
  for (const [name, value] of Object.entries(changes))
    if (!isDeepStrictEqual(value, shown[name])) changed[name] = value;

  const [repo, oldRepo] = [asObject(changes.repo), asObject(fields.repo)];
  if (repo) {
    const token = repo.url === oldRepo?.url ? oldRepo?.token : undefined;
    changed.repo = withoutNulls({ ...(repo.url ? { token } : oldRepo), ...repo });
  }
  const [setup, oldSetup] = [asObject(changes.setup), asObject(fields.setup)];
  if (setup) {
    const kept = setup.command ? { env: oldSetup?.env } : oldSetup;
    changed.setup = withoutNulls({ ...kept, ...setup });
  }
  return withoutNulls(changed);
}

function asObject(value: unknown): JsonObject | undefined {
  return JsonObject.safeParse(value).data;
}
