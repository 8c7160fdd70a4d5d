import { z } from 'zod';
import { removeLineBreaks } from '#base';
import { Approvals, Policy, StandingAnswers } from './actions.js';
import { ImageUrl } from './images.js';
import { LimitRequest, Limits } from './limits.js';
import {
  atMost,
  JsonObject,
  KeyName,
  ModelName,
  pathSegments,
  SessionName,
  WorkspacePath,
} from './names.js';
import { PushRequest } from './push.js';
import { FromSession } from './sessions.js';
import {
  CallerTool,
  CheckRequest,
  Env,
  EnvRequest,
  HttpUrl,
  JsonSchema,
  RepoRequest,
  SetupRequest,
  StoredRepo,
} from './work.js';

/** The fields of a model request that errand depends on. */
const REFUSED_OPTIONS = ['model', 'messages', 'tools', 'stream', 'n'];
/** The native protocols' own fields. The first release accepted them, so they are only left out. */
const IGNORED_OPTIONS = [
  'input',
  'system',
  'instructions',
  'store',
  'previous_response_id',
  'conversation',
  'mcp_servers',
];
const RESERVED_OPTIONS = new Set([...REFUSED_OPTIONS, ...IGNORED_OPTIONS]);
const MAX_OPTIONS_CHARS = 64 * 1024;

/** `store: false` is allowed, because in chat completions nothing else asks for it. */
export function isReservedOption(name: string, value: unknown): boolean {
  return RESERVED_OPTIONS.has(name) && !(name === 'store' && value === false);
}

export const ModelOptions = JsonObject.superRefine((options, context) => {
  for (const name of REFUSED_OPTIONS.filter((field) => field in options)) {
    context.addIssue({ code: 'custom', path: [name], message: 'is set by errand' });
  }
  if (JSON.stringify(options).length > MAX_OPTIONS_CHARS) {
    context.addIssue({ code: 'custom', message: 'must be at most 64 KB' });
  }
});

export const Escalation = z
  .array(ModelName)
  .max(8)
  .describe(
    'Models that take over, in order, when the attempts at the check or the result run out',
  );

export const InputFile = z
  .strictObject({
    path: WorkspacePath,
    content: z.string(),
    encoding: z.literal('base64').optional(),
  })
  .refine((file) => file.encoding === undefined || isBase64(file.content), {
    path: ['content'],
    message: 'is not valid base64',
  });
export type InputFile = z.infer<typeof InputFile>;

/** Line breaks are allowed, as the `base64` command writes them. */
function isBase64(text: string): boolean {
  const digits = removeLineBreaks(text).replace(/={1,2}$/, '');
  return !/[^\w+/-]/.test(digits) && digits.length % 4 !== 1;
}

const InputFiles = z
  .array(InputFile)
  .max(10_000)
  .superRefine((files, context) => {
    const index = firstClash(files.map((file) => file.path));
    const message = 'clashes with an earlier path in files';
    if (index !== undefined) context.addIssue({ code: 'custom', path: [index, 'path'], message });
  });

/** The first path that repeats another, or needs it to be both a file and a folder. */
function firstClash(paths: string[]): number | undefined {
  // With a slash at its end, a path sorts just before the paths that it clashes with.
  const sorted = paths
    .map((path, index) => ({ prefix: `${pathSegments(path).join('/')}/`, index }))
    .toSorted((a, b) => Number(a.prefix > b.prefix) - Number(a.prefix < b.prefix));
  const above: { prefix: string; earliest: number }[] = [];
  let first = Infinity;
  for (const { prefix, index } of sorted) {
    while (!prefix.startsWith(above.at(-1)?.prefix ?? '')) above.pop();
    const earliest = above.at(-1)?.earliest ?? Infinity;
    first = Math.min(first, Math.max(earliest, index));
    above.push({ prefix, earliest: Math.min(earliest, index) });
  }
  return first === Infinity ? undefined : first;
}

export const HistoryTurn = z.strictObject({
  role: z.enum(['user', 'assistant']),
  text: z.string().max(4_000_000).regex(/\S/, 'must not be blank'),
});
export type HistoryTurn = z.infer<typeof HistoryTurn>;

export const Metadata = atMost(
  16,
  'entries',
  z.record(z.string().min(1).max(64), z.string().max(512)),
);

const MAX_ORIGIN_CHARS = 1024 * 1024;

/** Lets a facade answer in its own protocol later, from any process. The job never reads it. */
export const Origin = z.strictObject({
  protocol: KeyName,
  request: JsonObject.refine(
    (request) => JSON.stringify(request).length <= MAX_ORIGIN_CHARS,
    'must be at most 1 MB',
  ),
});
export type Origin = z.infer<typeof Origin>;

export const DEFAULT_AGENT = 'default';

export const JobRequest = z
  .strictObject({
    prompt: z.string().max(4_000_000).regex(/\S/, 'must not be blank'),
    session: SessionName.optional().describe('Made on first use. Default: a new one'),
    from_session: FromSession,
    history: z
      .array(HistoryTurn)
      .max(10_000)
      .optional()
      .describe('Earlier turns, oldest first, for a job that makes its session'),
    extra_instructions: z.string().max(200_000).optional(),
    // The default is not filled in here, because a job that names no agent can get a warning.
    agent: KeyName.optional().meta({ default: DEFAULT_AGENT }),
    model: ModelName.optional().describe('Overrides the agent and routing'),
    model_options: ModelOptions.default({}).describe('Extra fields for the model request'),
    think: z.boolean().optional().describe("Turns reasoning on or off. Default: the model's own"),
    escalate: Escalation.optional(),
    images: z.array(ImageUrl).max(16).default([]),
    files: InputFiles.default([]).describe('Written to the workspace when the job starts'),
    limits: LimitRequest.default({}),
    approvals: Approvals.default({}).describe('By tool name or pattern; the most exact wins'),
    if_busy: z.enum(['queue', 'reject', 'interrupt']).default('queue'),
    start_at: z.iso
      .datetime({ offset: true, error: 'must be a time with its zone, as 2027-01-31T09:00:00Z' })
      .optional()
      .describe('It does not start before this'),
    priority: z.int().min(-10).max(10).default(0).describe("Among its key's jobs; higher first"),
    repo: RepoRequest.optional(),
    env: EnvRequest.default({}).describe('Variables for commands; never shown'),
    plain_env: EnvRequest.default({}).describe('Variables for commands, which are not masked'),
    setup: SetupRequest.optional().describe('Run before the model'),
    check: CheckRequest.optional().describe('Run when the model says that it is done'),
    push: PushRequest.optional().describe('Commits and pushes the work, once it has passed'),
    result_schema: JsonSchema.optional(),
    caller_tools: z.array(CallerTool).max(64).default([]),
    track_changes: z.boolean().optional().describe('Default: true with repo or files'),
    webhook: HttpUrl.optional().describe('Gets action.required and the final event'),
    dry_run: z.boolean().default(false).describe('No tool runs'),
    metadata: Metadata.default({}),
    origin: Origin.optional().describe("What a facade keeps of its own protocol's request"),
  })
  .meta({ id: 'JobRequest', example: { prompt: 'Write a haiku to haiku.txt.' } });
export type JobRequest = z.infer<typeof JobRequest>;

/** What a job that delegated could do. */
const Rights = z.object({
  agent: z.string(),
  usable: z.array(z.string()),
  policy: Policy,
  standing: StandingAnswers,
  network: z.array(z.string()),
  recall: z.enum(['session', 'key']),
});

/** The bounds that a job gets from its key and its parents. No caller can set them. */
export const Grant = z.object({
  agents: z.array(z.string()).optional(),
  models: z.array(z.string()).optional(),
  /** The key has a cap in dollars, which a model without a price would slip past. */
  needsPrice: z.boolean().default(false),
  /** The job or its agent set `limits.command_seconds`, so the model cannot ask for longer. */
  capsCommands: z.boolean().optional(),
  /** The job's agent named approvers when the job was made. This counts while its file is missing. */
  hadApprovers: z.boolean().optional(),
  /** A channel made the job, so it recalls no other session, whatever its agent says. */
  isolatesSessions: z.boolean().optional(),
  /** From the first job down to the parent. */
  ancestors: z.array(Rights).default([]),
});
export type Grant = z.infer<typeof Grant>;

/** What stays of a request once the job has its place in a session. */
export const JobInput = JobRequest.omit({
  session: true,
  from_session: true,
  if_busy: true,
  files: true,
  webhook: true,
  origin: true,
}).extend({
  agent: KeyName.default(DEFAULT_AGENT),
  repo: StoredRepo.optional(),
  env: Env.default({}),
  grant: Grant.prefault({}),
  limits: Limits.prefault({}),
  /** The span that the job belongs under. It is no part of the request, or of its fingerprint. */
  traceparent: z.string().optional(),
});
export type JobInput = z.infer<typeof JobInput>;
