import {
  fromJsonSchema,
  type jsonSchemaValidator,
  type McpServer,
  type ServerContext,
  type ToolAnnotations,
} from '@modelcontextprotocol/server';
import {
  declaresTasksExtension,
  type TasksExtension,
} from '@modelcontextprotocol/server/ext/tasks';
import { z } from 'zod';
import { oncePerObject } from '#base';
import {
  ActionAnswer,
  type Errand,
  explainFailure,
  IdempotencyKey,
  JobRequest,
  parseRequest,
  PathPrefix,
  Refusal,
  SessionName,
  WorkspacePath,
} from '#protocol';
import { readIdempotencyKey } from '../door/http.js';
import { type Door, explainAbort, MAX_INLINE_BYTES, MAX_INLINE_MB } from '../door/index.js';
import { findActionOwner } from '../door/watch.js';
import { JobCall, type ToolResult } from './call.js';
import { DESCRIPTIONS } from './prompts.js';
import { toBytesResult, toErrorResult, toJobResult, toText } from './results.js';

/** Clients give up on a call after 60 s. */
const Wait = z
  .number()
  .min(0)
  .max(300)
  .default(50)
  .describe('Seconds to wait until the job has ended or needs an answer');

const OneJob = z.strictObject({ id: z.string().describe("The job's id") });

const RunJob = JobRequest.omit({ origin: true }).extend({
  wait: Wait,
  idempotency_key: IdempotencyKey.optional().describe(
    'Makes the call safe to repeat: the same key gives the same job for 24 hours',
  ),
});
const GetJob = OneJob.extend({ wait: Wait });
const AnswerAction = z
  .strictObject({ ...GetJob.shape, action: z.string().describe("The action's id") })
  .extend(ActionAnswer.shape)
  .omit({ answer_id: true });
const GetDiff = OneJob.extend({
  path: PathPrefix.optional().describe('Only the changes to this file, or in this folder'),
});
const ReadFile = z.strictObject({ session: SessionName, path: WorkspacePath });

const READS: ToolAnnotations = { readOnlyHint: true, openWorldHint: false };

/** errand parses the arguments itself, so that it refuses them quickly and in the words of `/v1`. */
const UNCHECKED: jsonSchemaValidator = {
  // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the tool takes it as unknown
  getValidator: () => (data) => ({ valid: true, data: data as never, errorMessage: undefined }),
};

const toJsonSchema = oncePerObject((schema: z.ZodType): { properties?: object } =>
  z.toJSONSchema(schema, { io: 'input' }),
);

interface Tool<Input> {
  name: keyof typeof DESCRIPTIONS;
  input: z.ZodType<Input>;
  /** Replaces the schemas that the client is shown for these arguments. */
  shown?: object;
  annotations: ToolAnnotations;
  run: (input: Input, context: ServerContext) => Promise<ToolResult>;
}

export async function registerTools(
  server: McpServer,
  { door, tasks, bodyBytes }: { door: Door; tasks: TasksExtension; bodyBytes: number },
): Promise<void> {
  const { jobs, files } = door.errand;
  const openCall = ({ mcpReq }: ServerContext): JobCall => new JobCall(door, mcpReq, bodyBytes);

  function register<Input>({ name, input, shown, annotations, run }: Tool<Input>): void {
    const schema = toJsonSchema(input);
    const listed: object = { ...schema, properties: { ...schema.properties, ...shown } };
    const inputSchema = fromJsonSchema(listed, UNCHECKED);
    const description = DESCRIPTIONS[name];
    server.registerTool(name, { description, inputSchema, annotations }, async (given, context) => {
      try {
        return await run(parseRequest(input, given), context);
      } catch (error) {
        return toErrorResult(explainFailure(explainAbort(door, error), door.report));
      }
    });
  }

  register({
    name: 'run_job',
    input: RunJob,
    shown: { agent: await describeAgents(door.errand) },
    annotations: { destructiveHint: true, idempotentHint: false, openWorldHint: true },
    async run({ wait, idempotency_key, ...fields }, context) {
      const call = openCall(context);
      if (call.resumedJob) return call.waitFor(call.resumedJob, wait);
      const { _meta: meta } = context.mcpReq;
      const job = await jobs.create(fields, {
        traceparent: z.string().safeParse(meta?.traceparent).data,
        idempotencyKey: idempotency_key ?? readIdempotencyKey(door.request),
      });
      if (!declaresTasksExtension(context)) return call.waitForNew(job, wait);
      return tasks.create(context, { context: { job: job.id } });
    },
  });
  register({
    name: 'get_job',
    input: GetJob,
    annotations: READS,
    run: ({ id, wait }, context) => openCall(context).waitFor(id, wait),
  });
  register({
    name: 'answer_action',
    input: AnswerAction,
    annotations: { destructiveHint: true, idempotentHint: true, openWorldHint: true },
    run: ({ id, wait, action, ...answer }, context) =>
      openCall(context).waitFor(id, wait, (job) =>
        jobs.answer(findActionOwner(job, action), action, answer),
      ),
  });
  register({
    name: 'cancel_job',
    input: OneJob,
    annotations: { destructiveHint: true, idempotentHint: true, openWorldHint: false },
    async run({ id }) {
      await door.reserve('job');
      return toJobResult(await jobs.cancel(id));
    },
  });
  register({
    name: 'get_diff',
    input: GetDiff,
    annotations: READS,
    async run({ id, path }) {
      await door.reserve('job');
      const patch = await jobs.diff(id, { path });
      if (patch.length === 0) return { content: toText('There are no changes.') };
      return toBytesResult(Buffer.from(patch), `errand:jobs/${id}/diff`);
    },
  });
  register({
    name: 'read_file',
    input: ReadFile,
    annotations: READS,
    async run({ session, path }) {
      await door.reserve('job');
      const route = `sessions/${session}/files/${encodeURIComponent(path)}`;
      return toBytesResult(await readSmall(files.stream(session, path), route), `errand:${route}`);
    },
  });
}

async function describeAgents(errand: Errand): Promise<object> {
  const names: string[] = [];
  const lines = ['Who does the job.'];
  for await (const { name, description } of errand.agents()) {
    names.push(name);
    if (description) lines.push(`${name}: ${description}`);
  }
  // JSON Schema allows no empty enum.
  return {
    type: 'string',
    ...(names.length > 0 && { enum: names }),
    description: lines.join('\n'),
  };
}

async function readSmall(file: AsyncIterable<Uint8Array>, route: string): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of file) {
    size += chunk.length;
    if (size > MAX_INLINE_BYTES) {
      const advice = `Have a job read it, or download it from /v1/${route}.`;
      throw new Refusal('too_large', `This file is over ${MAX_INLINE_MB} MB. ${advice}`, 'path');
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
