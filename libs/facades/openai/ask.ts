// What a request asks for, in the terms that Responses and Chat Completions share.
import { z } from 'zod';
import { withoutNulls } from '#base';
import {
  type ActionAnswer,
  atMost,
  CallerTool,
  InputFile,
  JobRequest,
  JsonObject,
  JsonSchema,
  Metadata,
  WorkspacePath,
} from '#protocol';

export type Api = 'responses' | 'chat';

export interface Message {
  type: 'message';
  role: 'system' | 'user' | 'assistant';
  text: string;
  images: string[];
  files: InputFile[];
}

/** The output of a function, or the decision on an approval. */
export interface Answer {
  type: 'answer';
  id: string;
  answer: ActionAnswer;
}

/** One piece of the conversation that a client sends. */
export type Entry =
  | Message
  | Answer
  | { type: 'call'; id: string; name: string; arguments: string }
  | { type: 'reference'; id: string }
  /** Other output of the model's. It has no text, but shows that what came before had a reply. */
  | { type: 'other' };

export interface Ask {
  api: Api;
  agent: string;
  instructions: string;
  /** The conversation, without its system messages. */
  entries: Entry[];
  tools: CallerTool[];
  toolChoice: 'auto' | 'none' | 'required' | { name: string };
  schema: JsonObject | undefined;
  /** For the model, by their names in Chat Completions. */
  options: JsonObject;
  metadata: Record<string, string>;
  fields: JobFields;
  /** A session that is made if there is none of this name. */
  session?: string;
  /** A session that has to exist. */
  conversation?: string;
  previous?: string;
  /** What a response repeats of its request. */
  echo: JsonObject;
}

/** The facade takes one of a job's entries of metadata for itself. */
export const MAX_OWN_METADATA = 15;

const JobFields = JobRequest.omit({ prompt: true, agent: true, origin: true }).extend({
  metadata: atMost(MAX_OWN_METADATA, 'entries', z.record(z.string(), z.string())).optional(),
});
export type JobFields = z.infer<typeof JobFields>;

/** The fields that both APIs have. Clients send null for one that they leave unset. */
export const SharedFields = z.object({
  model: z.string().max(200),
  stream: z.boolean().nullish(),
  metadata: Metadata.nullish(),
  temperature: z.number().min(0).max(2).nullish(),
  top_p: z.number().min(0).max(1).nullish(),
  presence_penalty: z.number().min(-2).max(2).nullish(),
  frequency_penalty: z.number().min(-2).max(2).nullish(),
  errand: z.preprocess((fields) => fields ?? {}, JobFields),
});

export function readShared(
  body: z.infer<typeof SharedFields>,
  ownOptions: JsonObject,
): Pick<Ask, 'agent' | 'metadata' | 'fields' | 'options'> {
  const { temperature, top_p, presence_penalty, frequency_penalty } = body;
  const sampling = { temperature, top_p, presence_penalty, frequency_penalty };
  return {
    agent: body.model,
    metadata: body.metadata ?? {},
    fields: body.errand,
    options: withoutNulls({ ...sampling, ...ownOptions }),
  };
}

export const FunctionDefinition = z.object({
  name: CallerTool.shape.name,
  description: z.string().max(4000).nullish(),
  parameters: JsonSchema.nullish(),
  strict: z.boolean().nullish(),
});

export function toCallerTool(given: z.infer<typeof FunctionDefinition>): CallerTool {
  const { name, description, parameters } = given;
  return { name, description: description || name, parameters: parameters ?? { type: 'object' } };
}

export const ToolMode = z.enum(['auto', 'none', 'required']);

export const Role = z
  .enum(['system', 'developer', 'user', 'assistant'])
  .transform((role) => (role === 'developer' ? 'system' : role));

const DATA_URL = /^data:[^,]{0,200};base64,/i;

export const AttachedFile = z
  .object({
    file_data: z
      .string({ error: 'is required, because errand takes no file_id or file_url' })
      .regex(DATA_URL, 'must be a base64 data URL'),
    filename: WorkspacePath,
  })
  .transform(({ filename, file_data }, context): InputFile => {
    const file = { path: filename, content: file_data.replace(DATA_URL, ''), encoding: 'base64' };
    const { data } = InputFile.safeParse(file);
    if (!data)
      context.addIssue({ code: 'custom', path: ['file_data'], message: 'is not valid base64' });
    return data ?? z.NEVER;
  });

export interface Part {
  text?: string;
  image?: string;
  file?: InputFile;
}

/** A message's content. A string stands for one part of the type `textType`. */
export function contentSchema(textType: string, part: z.ZodType<Part>): z.ZodType<Part[]> {
  return z.preprocess(
    (content) => (typeof content === 'string' ? [{ type: textType, text: content }] : content),
    z.array(part),
  );
}

export function joinText(parts: Part[]): string {
  return parts.flatMap(({ text }) => text || []).join('\n\n');
}

export function toMessage(role: Message['role'], parts: Part[]): Message {
  return {
    type: 'message',
    role,
    text: joinText(parts),
    images: parts.flatMap(({ image }) => image ?? []),
    files: parts.flatMap(({ file }) => file ?? []),
  };
}

/** System messages join the instructions, wherever they stand. */
export function splitInstructions(
  entries: Entry[],
  first?: string | null,
): Pick<Ask, 'instructions' | 'entries'> {
  const isSystem = (entry: Entry): entry is Message =>
    entry.type === 'message' && entry.role === 'system';
  return {
    instructions: joinText([{ text: first ?? '' }, ...entries.filter(isSystem)]),
    entries: entries.filter((entry) => !isSystem(entry)),
  };
}

/** Parts a conversation where the model last spoke. What follows is `fresh`, and asks for a reply. */
export function splitAtReply(entries: Entry[]): { earlier: Entry[]; fresh: Entry[] } {
  const isCallers = (entry: Entry): boolean =>
    entry.type === 'answer' || (entry.type === 'message' && entry.role === 'user');
  const start = entries.findLastIndex((entry) => !isCallers(entry)) + 1;
  return { earlier: entries.slice(0, start), fresh: entries.slice(start) };
}
