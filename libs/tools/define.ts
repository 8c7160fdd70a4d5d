import { z } from 'zod';
import { type Tool, type ToolContext, ToolError, type ToolResult } from '#agent';
import { errorMessage, shorten, withTimeout } from '#base';
import { JsonObject, parseOrThrow, type ToolFault } from '#protocol';
import type { Network, Sandbox } from '#sandbox';
import { PathError, type Workspace } from '#workspace';
import { findLookalikePath, spellOut } from './files/lookalikes.js';
import { HINTS } from './files/prompts.js';
import type { JobShell } from './shell/job-shell.js';

/** What one result may take of the model's window. */
export const MAX_RESULT_CHARS = 32_000;

const MAX_NAMES_CHARS = 200;

const USUAL_SUBJECTS = ['cmd', 'pattern', 'query', 'url', 'message', 'source', 'archive', 'path'];

const PATH_FAULTS: Record<PathError['fault'], ToolFault> = {
  missing: 'not_found',
  outside: 'outside_workspace',
  no_space: 'no_space',
  unusable: 'failed',
};

/** What a tool needs to run a program on the workspace. */
export interface Shell {
  workspace: Workspace;
  run: Sandbox['run'];
  commandSeconds: number;
}

export type Transcribe = (
  audio: { bytes: Uint8Array; filename: string; language?: string },
  signal: AbortSignal,
) => Promise<string>;

/** What a job gives to the built-in tools. */
export interface ToolHost extends Shell {
  /** The job's API key, which takes turns with others at what is scarce. */
  key?: string;
  jobShell: JobShell;
  /** The longest that the model may give a command. */
  maxCommandSeconds: number;
  vetCommand?: Sandbox['vetCommand'];
  /** Starts a program of errand's own choice, without the job's variables or network. */
  open: Sandbox['open'];
  /** Whether commands run in a sandbox. */
  confined: boolean;
  network: Network;
  /** Where the memory folder is inside the workspace, its path from the workspace root. */
  memoryFolder?: string;
  /** The operator's SearXNG server, which needs no place on the network's list. */
  searchUrl?: string;
  /** The model is shown every field of each. */
  listModels: (signal: AbortSignal) => Promise<{ name: string }[]>;
  transcribe?: Transcribe;
  /** The tools that the model has without a search. */
  coreTools: Pick<Tool, 'name' | 'description'>[];
}

/** What decides whether a job has a built-in tool, and how the tool describes itself. */
export type ToolSetup = Pick<
  ToolHost,
  'commandSeconds' | 'maxCommandSeconds' | 'network' | 'searchUrl' | 'transcribe'
>;

/** What one call of a built-in tool is given. */
export type CallContext = ToolHost & ToolContext;

/** A result whose status is `ok` unless it says otherwise. */
export interface Outcome extends Partial<ToolResult> {
  output: string;
  /** There is more than `output` shows. It goes into `details`. */
  truncated?: boolean;
}

interface Definition<Input, Context> extends Pick<Tool, 'kind' | 'asks'> {
  name: string;
  description: string;
  input: z.ZodType<Input>;
  /** The schema that the model is shown, if it is not `input`. */
  shownInput?: z.ZodType;
  /** The argument that tells a person most about a call. Default: the first. */
  subject?: string;
  /** Default: the tool has side effects. */
  readOnly?: boolean;
  /** What it throws becomes an error result, so messages are written for the model. */
  run(input: Input, context: Context): Promise<Outcome>;
}

interface BuiltInDefinition<Input> extends Omit<Definition<Input, CallContext>, 'description'> {
  description: string | ((setup: ToolSetup) => string);
  /** Whether the tool can work for this job. Default: it can. */
  isAvailable?: (setup: ToolSetup) => boolean;
}

/** A tool of errand's own. Its name and facts are known before there is a job. */
export interface BuiltIn extends Pick<Tool, 'name' | 'kind' | 'asks' | 'readOnly'> {
  isAvailable: (setup: ToolSetup) => boolean;
  describe: (setup: ToolSetup) => string;
  create: (host: ToolHost) => Tool;
}

export function defineTool<Input>(definition: Definition<Input, ToolContext>): Tool {
  const { name, description, input, kind, asks, readOnly = false } = definition;
  const parameters = toParameters(definition.shownInput ?? input);
  const subject = definition.subject ?? Object.keys(parameters.properties ?? {})[0];
  return {
    name,
    description,
    kind,
    asks,
    readOnly,
    parameters,
    subject: (given) => firstText(given, subject ? [subject] : []),
    async run(given, context) {
      const { checked, unknown } = readArguments(input, given);
      // A read cannot cost data, so it runs, and the model is saved a step.
      if (unknown && !readOnly) throw refuseUnknown(unknown);
      try {
        const { status = 'ok', truncated, ...result } = await definition.run(checked, context);
        if (unknown) result.output = `[Ignored: ${unknown}]\n${result.output}`;
        if (result.file) result.details = { path: result.file, ...result.details };
        if (truncated) result.details = { ...result.details, truncated };
        return { status, ...result };
      } catch (error) {
        const details = { path: firstText(given, ['path']), ...describeError(error) };
        throw new ToolError(errorMessage(error), details);
      }
    },
  };
}

export function defineBuiltIn<Input>(definition: BuiltInDefinition<Input>): BuiltIn {
  const { name, description, kind, asks, readOnly = false, isAvailable = () => true } = definition;
  const describe = (setup: ToolSetup): string =>
    typeof description === 'string' ? description : description(setup);
  const create = (host: ToolHost): Tool =>
    defineTool({
      ...definition,
      description: describe(host),
      run: (input, context) => runOnRealPath(definition, input, { ...host, ...context }),
    });
  return { name, kind, asks, readOnly, isAvailable, describe, create };
}

/**
 * A missing path may only look like one that exists. A read then takes that one. Any other call
 * fails with its name, since a person may have approved the path as it was given.
 */
async function runOnRealPath<Input>(
  definition: BuiltInDefinition<Input>,
  input: Input,
  context: CallContext,
): Promise<Outcome> {
  try {
    return await definition.run(input, context);
  } catch (error) {
    if (!(error instanceof PathError)) throw error;
    if (error.fault !== 'missing') throw addHint(error, context);
    const path = await findLookalikePath(context.workspace, error.path);
    if (path === undefined || !/[^ -~]/.test(path + error.path)) throw addHint(error, context);
    if (!definition.readOnly || JsonObject.safeParse(input).data?.path !== error.path) {
      const message = `${error.message} Did you mean ${spellOut(path)}?`;
      throw new ToolError(message, describeError(error));
    }
    const outcome = await definition.run({ ...input, path }, context);
    return { ...outcome, output: `[The real name is ${spellOut(path)}.]\n${outcome.output}` };
  }
}

/** Models expect a file tool to see what `sh` sees: its directory, and its logs in /tmp. */
function addHint(error: PathError, { jobShell }: CallContext): Error {
  const { fault, path, message } = error;
  const { directory } = jobShell.state;
  const hint =
    (fault === 'outside' && path.startsWith('/tmp/') && HINTS.scratch) ||
    (fault === 'missing' && !path.startsWith('/') && directory && HINTS.notFromShell(directory));
  return hint ? new ToolError(`${message} ${hint}`, describeError(error)) : error;
}

/** Gives the time limit of a command to a tool that runs none. The tool must heed its signal. */
export function withDeadline(builtIn: BuiltIn): BuiltIn {
  function create(host: ToolHost): Tool {
    const tool = builtIn.create(host);
    const seconds = host.commandSeconds;
    const next = tool.readOnly ? 'Ask' : 'Check what it did, and ask';
    const message = `the call timed out after ${seconds} s. ${next} for less at a time.`;
    const run: Tool['run'] = (input, context) =>
      limitTime({ seconds, message }, context.signal, (signal) =>
        tool.run(input, { ...context, signal }),
      );
    return { ...tool, run };
  }
  return { ...builtIn, create };
}

/** Once the time is up, any failure of `work` is a timeout with this message. */
export function limitTime<T>(
  { seconds, message }: { seconds: number; message: string },
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const attempt = (limited: AbortSignal): Promise<T> =>
    work(limited).catch((error: unknown) => Promise.reject(limited.reason ?? error));
  const late = new ToolError(message, { fault: 'timeout', seconds });
  return withTimeout(signal, seconds * 1000, attempt, late);
}

/** An unknown argument is refused, because it may be what makes the call safe, as `append` would. */
export function parseArguments<Input>(input: z.ZodType<Input>, given: JsonObject): Input {
  const { checked, unknown } = readArguments(input, given);
  if (unknown) throw refuseUnknown(unknown);
  return checked;
}

/** `unknown` tells the model of any arguments that the schema has dropped. */
function readArguments<Input>(
  input: z.ZodType<Input>,
  given: JsonObject,
): { checked: Input; unknown?: string } {
  // Models write null for an argument that they mean to leave out.
  const present = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
  const checked = parseOrThrow(input, present, badArguments);
  const dropped = findDropped(present, checked, '').map((path) => path.slice(1));
  if (dropped.length === 0) return { checked };
  const names = shorten(dropped.join(', '), MAX_NAMES_CHARS);
  return { checked, unknown: `this tool has no argument ${names}.` };
}

/** The paths, such as `.edits[0].all`, of what is in `given` and not in `kept`. */
function findDropped(given: unknown, kept: unknown, path: string): string[] {
  if (given === kept || typeof given !== 'object' || typeof kept !== 'object') return [];
  if (!given || !kept) return [];
  return Object.entries(given).flatMap(([key, value]) => {
    const below = Array.isArray(given) ? `${path}[${key}]` : `${path}.${key}`;
    if (Object.hasOwn(kept, key)) return findDropped(value, Reflect.get(kept, key), below);
    return value === null ? [] : [below];
  });
}

function refuseUnknown(unknown: string): ToolError {
  return badArguments({ message: `Nothing was done: ${unknown}` });
}

export function badArguments({ message }: { message: string }): ToolError {
  return new ToolError(`bad arguments. ${message}`, { fault: 'bad_arguments' });
}

/** What a thrown error tells programs. */
export function describeError(error: unknown): ToolError['details'] {
  if (error instanceof PathError) return { fault: PATH_FAULTS[error.fault], path: error.path };
  return error instanceof ToolError ? error.details : {};
}

/** The subject of a call to an MCP or folder tool, which does not say which argument that is. */
export function guessSubject(input: JsonObject): string | undefined {
  return firstText(input, USUAL_SUBJECTS);
}

function firstText(input: JsonObject, names: string[]): string | undefined {
  return names.map((name) => input[name]).find((value) => typeof value === 'string');
}

const parametersByInput = new WeakMap<z.ZodType, z.core.JSONSchema.BaseSchema>();

/** Every request pays for these bytes, so what tells the model nothing is left out. */
function toParameters(input: z.ZodType): z.core.JSONSchema.BaseSchema {
  const known = parametersByInput.get(input);
  if (known) return known;
  const { $schema: _, ...parameters } = z.toJSONSchema(input, {
    io: 'input',
    override({ jsonSchema }) {
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    },
  });
  parametersByInput.set(input, parameters);
  return parameters;
}
