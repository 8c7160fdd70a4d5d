// What is kept of a job's request for as long as the job is: all of it but its secrets.
import { z } from 'zod';
import { InputFile, type JobRequest, JsonObject, type ShownRequest } from '#protocol';

/** Only what is read here is checked, because the job may have been accepted under other rules. */
export const KeptFields = z.looseObject({
  prompt: z.string(),
  files: z.array(InputFile),
  images: z.array(z.string()),
  session: z.string().optional(),
  track_changes: z.boolean().optional(),
  webhook: z.string().optional(),
  repo: JsonObject.optional(),
  setup: JsonObject.optional(),
});
export type KeptFields = z.infer<typeof KeptFields>;

export interface KeptRequest {
  fields: KeptFields;
  /** The secrets that it had: `env.NAME`, `setup.env.NAME` and `repo.token`. */
  erased: string[];
}

type Requested = Partial<Pick<JobRequest, 'track_changes'>> &
  Pick<JobRequest, 'prompt' | 'files' | 'images' | 'env' | 'repo' | 'setup'>;

export function keepRequest({ env, repo, setup, ...rest }: Requested): KeptRequest {
  const { token, ...source } = repo ?? {};
  const { env: setupEnv = {}, ...command } = setup ?? {};
  return {
    fields: { ...rest, ...(repo && { repo: source }), ...(setup && { setup: command }) },
    erased: [
      ...Object.keys(env).map((name) => `env.${name}`),
      ...Object.keys(setupEnv).map((name) => `setup.env.${name}`),
      ...(token === undefined ? [] : ['repo.token']),
    ],
  };
}

export function showRequest({ fields, erased }: KeptRequest, withImages = false): ShownRequest {
  const { files, images, webhook } = fields;
  return {
    ...fields,
    ...(webhook !== undefined && { webhook: withoutLogin(webhook) }),
    files: files.map(({ path, content, encoding }) => ({ path, size: measure(content, encoding) })),
    images: images.map((url) => ({
      type: url.slice('data:'.length, url.indexOf(';')),
      size: measure(url.slice(url.indexOf(',') + 1), 'base64'),
      ...(withImages && { url }),
    })),
    erased,
  };
}

/** Base64 may have line breaks, so it is decoded to be measured. */
function measure(content: string, encoding?: 'base64'): number {
  return Buffer.from(content, encoding).length;
}

export function withoutLogin(url: string): string {
  const parsed = new URL(url);
  if (!parsed.username && !parsed.password) return url;
  return Object.assign(parsed, { username: '', password: '' }).href;
}
