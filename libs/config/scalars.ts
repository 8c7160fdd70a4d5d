import { z } from 'zod';
import { HostEntry, HttpUrl, ModelName } from '#protocol';
import { RedisUrl } from './redis-url.js';

const UNIT_SECONDS: Partial<Record<string, number>> = { '': 1, s: 1, m: 60, h: 3600, d: 86_400 };
const TEN_YEARS = 3650 * 86_400;

/** Variables and `${NAME}` give every value as text. */
export const Numeric = z
  .unknown()
  .transform((value) => (typeof value === 'string' && value.trim() !== '' ? Number(value) : value));

export const Text = z.string().refine((text) => !text.includes('\0'), 'must not contain NUL');

export function numberFrom(
  min: number,
  max: number,
  kind: 'whole number' | 'number' = 'whole number',
): z.ZodType<number> {
  const error = `must be a ${kind} from ${min} to ${max}`;
  return Numeric.pipe(
    z
      .number({ error })
      .refine((n) => n >= min && n <= max && (kind === 'number' || Number.isInteger(n)), error),
  );
}

export function oneOf<const T extends string>(...words: T[]): z.ZodType<T> {
  return z.preprocess(
    (value) => (typeof value === 'string' ? value.toLowerCase() : value),
    z.enum(words, { error: `must be one of ${words.join(', ')}` }),
  );
}

const Duration = z.coerce
  .string()
  .transform((text) => {
    const [, amount, unit = ''] = /^(\d+) ?([smhd]?)$/.exec(text.toLowerCase()) ?? [];
    return Number(amount) * (UNIT_SECONDS[unit] ?? 0) || 0;
  })
  .refine(
    (seconds) => seconds >= 1 && seconds <= TEN_YEARS,
    'must be a time such as 90s, 30m, 12h or 7d',
  );

export const SandboxMode = oneOf('bwrap', 'none');

export const Switch = z.union([z.boolean(), z.coerce.string().pipe(z.stringbool())], {
  error: 'must be on or off',
});

export const ModelUrl = z
  .url({
    protocol: /^https?$/,
    error: 'must be an http(s) URL, such as http://localhost:11434/v1',
  })
  .refine((url) => !/^\w+:\/\/[^/]*@/.test(url), 'must not hold a password; set a key')
  .transform((url) =>
    url.replace(/^[^?#]*/, (path) =>
      path.replace(/(\/chat\/completions|\/responses|\/messages)?\/*$/, ''),
    ),
  );

export const ModelApi = oneOf('chat', 'responses', 'anthropic');
export type ModelApi = z.infer<typeof ModelApi>;

export const HttpHeaders = z.record(
  z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, 'must be a header name'),
  Text.refine((value) => /^[ -~]*$/.test(value), 'must be printable ASCII on one line'),
);

export const ModelKey = z.string().regex(/^[ -~]+$/, 'must be printable ASCII on one line');

export const WindowTokens = numberFrom(1024, 1e8);

const MAX_WEBHOOK_SECRETS = 5;

/** Gives the base64 of the signing key. */
const SigningKey = z
  .string()
  .regex(
    /^(whsec_)?[A-Za-z0-9+/]{32,}={0,2}$/,
    'must be whsec_ and at least 24 bytes in base64, as from: openssl rand -base64 32',
  )
  .transform((secret) => secret.replace(/^whsec_/, ''));

/** Each secret signs, so that a receiver can change from one to the next at any time. */
export const WebhookSecret = z.preprocess(
  splitList,
  z.array(SigningKey).min(1).max(MAX_WEBHOOK_SECRETS),
);

const Origin = z.union([z.literal('*'), HttpUrl.transform((url) => new URL(url).origin)], {
  error: 'must be an origin such as https://app.example.com, or *',
});

/** Gives the URL without a final slash. It has a path where a proxy serves errand below one. */
const PublicUrl = HttpUrl.transform((text) => new URL(text))
  .refine(
    ({ username, password, search, hash }) => !(username || password || search || hash),
    'must have no user, password, query or fragment',
  )
  .transform(({ origin, pathname }) => origin + pathname.replace(/\/+$/, ''));

/** A list in a file, or a text with commas. */
function splitList(value: unknown): unknown {
  return typeof value === 'string' ? value.split(/[\s,]+/).filter(Boolean) : value;
}

function commaList<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.preprocess(splitList, z.array(item)).default([]);
}

/** These are only read at start. Edits to the others apply at once. */
export const StartScalars = z.object({
  host: z.string().default('127.0.0.1'),
  port: numberFrom(0, 65_535).default(5050),
  public_url: PublicUrl.optional(),
  data: z.string().default('.errand'),
  redis_url: RedisUrl.optional(),
  sentinel_password: Text.optional(),
  redis_replicas: numberFrom(0, 100).default(0),
  rules: z.string().optional(),
  lang: z.string().optional(),
  cors_origins: commaList(Origin),
  model_first_token_seconds: numberFrom(0.1, 86_400, 'number').default(900),
  model_idle_seconds: numberFrom(0.1, 86_400, 'number').default(300),
  local_model: z.string().optional(),
  concurrency: numberFrom(1, 10_000).default(64),
  drain_seconds: numberFrom(0, 86_400, 'number').default(25),
  lease_seconds: numberFrom(1, 600, 'number').default(10),
  sandbox: SandboxMode.default('bwrap'),
  metrics_port: numberFrom(0, 65_535).optional(),
  log_level: oneOf('debug', 'info', 'warn', 'error', 'silent').default('info'),
  retention: Duration.default(7 * 86_400),
  min_free_mb: numberFrom(0, 1e9).default(512),
  max_log_mb: numberFrom(1, 512).default(128),
});

/** Every single-valued setting. `some_name` is also `ERRAND_SOME_NAME`. */
export const Scalars = StartScalars.extend({
  model_url: ModelUrl.optional(),
  model_key: ModelKey.optional(),
  model_api: ModelApi.optional(),
  model: ModelName.optional(),
  context_tokens: WindowTokens.optional(),
  code_model: ModelName.optional(),
  chat_model: ModelName.optional(),
  vision_model: ModelName.optional(),
  routing: Switch.default(true),
  transcribe_model: ModelName.optional(),
  search_url: HttpUrl.optional(),
  allow_hosts: commaList(HostEntry),
  webhook_secret: WebhookSecret.optional(),
  agents_dir: z.string().default('agents'),
  tools_dir: z.string().default('tools'),
  skills_dir: z.string().default('skills'),
});
export type Scalars = z.infer<typeof Scalars>;
