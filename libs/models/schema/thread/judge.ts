import { compile } from './compile.js';
import { describeMisses } from './misses.js';

const REASON_CHARS = 500;
/** A $ref that leads back to itself shows only when a value is checked. */
const PROBES = [null, {}, [], '', 0];

/** As JSON texts. Without a value, the schema itself is judged. */
export interface Question {
  schema: string;
  value?: string;
  name?: string;
}

export function judge({ schema, value, name = 'result' }: Question): string | undefined {
  try {
    const check = compile(JSON.parse(schema));
    if (value !== undefined) {
      return check(JSON.parse(value)) ? undefined : describeMisses(check.errors ?? [], name);
    }
    for (const probe of PROBES) check(probe);
    return undefined;
  } catch (error) {
    if (error instanceof RangeError) return 'A $ref never ends, or the nesting is too deep.';
    const reason = error instanceof Error ? error.message : String(error);
    return `The schema cannot be used: ${reason.slice(0, REASON_CHARS).toWellFormed()}`;
  }
}
