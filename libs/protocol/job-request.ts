import { z } from 'zod';
import { Approvals } from './actions.js';
import { pathSegments, SessionName, WorkspacePath } from './names.js';

const DAY = 86_400;
const seconds = (max: number): z.ZodNumber => z.number().positive().max(max);

export const Limits = z.strictObject({
  steps: z.int().min(1).max(10_000).default(30).describe('Model calls'),
  seconds: seconds(7 * DAY)
    .default(1800)
    .describe('Running time; waiting does not count'),
  command_seconds: seconds(DAY).default(60).describe('Time for one command'),
  queue_seconds: seconds(30 * DAY)
    .default(DAY)
    .describe('Time until the job first starts'),
  action_seconds: seconds(30 * DAY)
    .default(DAY)
    .describe('Time to answer an action'),
});
export type Limits = z.infer<typeof Limits>;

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
  const digits = text.replace(/[\r\n]/g, '').replace(/={1,2}$/, '');
  return !/[^\w+/-]/.test(digits) && digits.length % 4 !== 1;
}

const InputFiles = z
  .array(InputFile)
  .max(10_000)
  .superRefine((files, context) => {
    const index = firstClash(files.map((file) => pathSegments(file.path)));
    if (index === undefined) return;
    context.addIssue({
      code: 'custom',
      path: [index, 'path'],
      message: 'clashes with an earlier path in files',
    });
  });

/** The first path that repeats another, or needs it to be both a file and a folder. */
function firstClash(paths: string[][]): number | undefined {
  const kinds = new Map<string, 'file' | 'folder'>();
  for (const [index, names] of paths.entries()) {
    let prefix = '';
    for (const [depth, name] of names.entries()) {
      prefix += `/${name}`;
      const kind = depth === names.length - 1 ? 'file' : 'folder';
      const known = kinds.get(prefix);
      if (known === 'file' || (known && kind === 'file')) return index;
      kinds.set(prefix, kind);
    }
  }
  return undefined;
}

const MAX_METADATA = 16;

export const Metadata = z
  .record(z.string().min(1).max(64), z.string().max(512))
  .refine((entries) => Object.keys(entries).length <= MAX_METADATA, {
    message: `must have at most ${MAX_METADATA} entries`,
  })
  .meta({ maxProperties: MAX_METADATA });

export const JobRequest = z
  .strictObject({
    prompt: z.string().max(4_000_000).regex(/\S/, 'must not be blank'),
    session: SessionName.optional().describe('Made on first use. Default: a new one'),
    extra_instructions: z.string().max(200_000).optional(),
    model: z
      .string()
      .regex(/^[^\p{Cc}]{1,200}$/u, 'must be a model name')
      .optional(),
    files: InputFiles.default([]).describe('Written to the workspace when the job starts'),
    limits: Limits.prefault({}),
    approvals: Approvals.default({}).describe('By tool name or pattern; the most exact wins'),
    if_busy: z.enum(['queue', 'reject', 'interrupt']).default('queue'),
    metadata: Metadata.default({}),
  })
  .meta({ id: 'JobRequest', example: { prompt: 'Write a haiku to haiku.txt.' } });
export type JobRequest = z.infer<typeof JobRequest>;

/** What stays of a request once the job has its place in a session. */
export const JobInput = JobRequest.omit({ session: true, if_busy: true, files: true });
export type JobInput = z.infer<typeof JobInput>;
