import { Threads } from './threads.js';

const MAX_SCHEMA_CHARS = 128 * 1024;
/** An ordinary check takes a thousandth of this, so a busy machine does not fail one. */
const DEADLINE_MS = 10_000;

const threads = new Threads(DEADLINE_MS);

/** Why a JSON Schema cannot be used, if it cannot. */
export async function checkSchema(schema: unknown): Promise<string | undefined> {
  const text = jsonOf(schema);
  if (text === undefined) return 'The schema is nested too deeply.';
  if (text.length > MAX_SCHEMA_CHARS) return `The schema is over ${MAX_SCHEMA_CHARS} characters.`;
  return threads.ask({ schema: text });
}

/** Where a value misses a schema that `checkSchema` took, one line each, in words for a model. */
export async function validate(
  schema: unknown,
  value: unknown,
  name = 'result',
): Promise<string | undefined> {
  if (value === undefined) return `${name} is missing`;
  const text = jsonOf(value);
  if (text === undefined) return `${name} is nested too deeply`;
  return threads.ask({ schema: JSON.stringify(schema), value: text, name });
}

function jsonOf(value: unknown): string | undefined {
  try {
    return JSON.stringify(value ?? null);
  } catch {
    return undefined;
  }
}
