// What a caller sends to correct a job, to go on from it or to run it again.
import { z } from 'zod';
import { ImageUrl } from './images.js';
import { JobRequest } from './job-request.js';
import { RepoRequest, SetupRequest } from './work.js';

/** What the messages to one job may come to. Its final event may have to list all their texts. */
export const MESSAGE_LIMITS = { count: 1000, textMb: 4, imagesMb: 32 };

type Bare<Field> = Field extends z.ZodDefault<infer Inner> ? Inner : Field;
type Replacements<Shape extends z.ZodRawShape> = {
  [Name in keyof Shape]: z.ZodOptional<z.ZodNullable<Bare<Shape[Name]>>>;
};

/** The same fields with no defaults, since one that is left out keeps the original's value. */
function toReplacements<Shape extends z.ZodRawShape>(shape: Shape): Replacements<Shape> {
  const fields = Object.entries(shape).map(([name, field]) => [
    name,
    z.nullable(field instanceof z.ZodDefault ? field.unwrap() : field).optional(),
  ]);
  // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- Object.entries forgets which schema goes with which name
  return Object.fromEntries(fields) as Replacements<Shape>;
}

export const JobChanges = z
  .strictObject(
    toReplacements({
      ...JobRequest.shape,
      repo: z.strictObject(toReplacements(RepoRequest.shape)),
      setup: z.strictObject(toReplacements(SetupRequest.shape)),
    }),
  )
  .describe(
    "Fields of a job request that replace the original's. Null removes one. A repo with no url, or a setup with no command, is added to the original's",
  );
export type JobChanges = z.infer<typeof JobChanges>;

export const MessageRequest = z
  .strictObject({
    text: z.string().max(1_000_000).regex(/\S/, 'must not be blank'),
    images: z.array(ImageUrl).max(16).default([]),
    interrupt: z.boolean().default(false).describe('Stop the call in flight; refuse open actions'),
    with: JobChanges.omit({ prompt: true, images: true })
      .default({})
      .describe("If the job has ended: fields of the follow-up that replace the original's"),
  })
  .meta({ id: 'MessageRequest', example: { text: 'Leave the tests as they are.' } });
export type MessageRequest = z.infer<typeof MessageRequest>;

/** The body of `POST /v1/jobs/{id}/messages`. Only `text` is required. */
export type NewMessage = z.input<typeof MessageRequest>;

export const RetryRequest = z
  .strictObject({ with: JobChanges.default({}) })
  .meta({ id: 'RetryRequest', example: { with: { limits: { steps: 60 } } } });
export type RetryRequest = z.infer<typeof RetryRequest>;

/** The body of `POST /v1/jobs/{id}/retry`. */
export type NewRetry = z.input<typeof RetryRequest>;

export const ShownRequest = z
  .looseObject({
    prompt: z.string(),
    files: z.array(z.object({ path: z.string(), size: z.int() })),
    images: z.array(
      z.object({
        type: z.string(),
        size: z.int(),
        url: z.string().optional().describe('Its data URL, with images=true'),
      }),
    ),
    erased: z.array(z.string()).describe('The secrets that it had, such as env.NPM_TOKEN'),
  })
  .meta({ id: 'ShownRequest', description: 'Its other fields are those of JobRequest' });
export type ShownRequest = z.infer<typeof ShownRequest>;
