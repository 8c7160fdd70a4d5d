import type { ReplyCall, ToolSpec } from '#agent';
import { nestsDeeperThan, parseJson } from '#base';
import { JsonObject } from '#protocol';
import { type CallDraft, MAX_NAME_CHARS } from './call-deltas.js';

const MAX_ARGUMENT_DEPTH = 64;

const CUT_OFF =
  'Error: the arguments were cut off at the output limit, so the call was not run. Send less at a time.';
const MALFORMED =
  'Error: the arguments were not a valid JSON object, so the call was not run. Send it again.';

/** A call with a `defect` is never run. */
export type FoundCall = CallDraft & { defect?: string };

/** `cut`: the server stopped at its output limit during this call. */
export function finishCall(found: FoundCall, tools: ToolSpec[], cut: boolean): ReplyCall {
  const { id, extra_content } = found;
  const name = cleanName(found.name);
  const call = { id, name, ...(extra_content && { extra_content }) };
  const json = found.arguments.trim();
  const input = (json === '' && !cut) || json === 'null' ? {} : parseObject(json);
  if (!input || found.defect) {
    return { ...call, arguments: {}, defect: cut ? CUT_OFF : (found.defect ?? MALFORMED) };
  }
  const schema = tools.find((tool) => tool.name === name)?.parameters;
  return { ...call, arguments: unquoteFields(input, schema) };
}

/** gpt-oss leaks its channel markers and its namespace into names. */
function cleanName(name: string): string {
  const [bare = ''] = name.slice(0, MAX_NAME_CHARS).split('<|');
  return bare.trim().replace(/^functions\./, '') || 'unnamed';
}

function parseShallow(json: string): unknown {
  return nestsDeeperThan(json, MAX_ARGUMENT_DEPTH) ? undefined : parseJson(json);
}

/** Also takes an object that was encoded twice. */
export function parseObject(json: string): JsonObject | undefined {
  const value = parseShallow(json);
  return asObject(typeof value === 'string' ? parseShallow(value) : value);
}

function asObject(value: unknown): JsonObject | undefined {
  return JsonObject.safeParse(value).data;
}

function unquoteFields(input: JsonObject, schema: JsonObject | undefined): JsonObject {
  const properties = asObject(schema?.properties);
  return Object.fromEntries(
    Object.entries(input).map(([key, value]) => [key, unquote(value, asObject(properties?.[key]))]),
  );
}

/** Reads a string as JSON only where the schema takes no string, and takes what the string holds. */
function unquote(given: unknown, schema: JsonObject | undefined): unknown {
  if (!schema) return given;
  const choices = [schema, schema.anyOf, schema.oneOf].flat();
  const types = choices.flatMap((choice) => asObject(choice)?.type);
  const inner =
    typeof given === 'string' && !types.includes('string') ? parseShallow(given) : undefined;
  const value =
    inner !== undefined && typesOf(inner).some((type) => types.includes(type)) ? inner : given;
  if (Array.isArray(value)) return value.map((item) => unquote(item, asObject(schema.items)));
  const fields = asObject(value);
  return fields ? unquoteFields(fields, schema) : value;
}

function typesOf(value: unknown): string[] {
  if (value === null) return ['null'];
  if (Array.isArray(value)) return ['array'];
  return Number.isInteger(value) ? ['integer', 'number'] : [typeof value];
}
