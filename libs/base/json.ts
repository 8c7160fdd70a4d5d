import { markIntegers, reviveIntegers, withBareIntegers } from './large-integers.js';

/** Like JSON.parse, but an integer whose digits a number would change becomes a `LargeInteger`. */
export function parseJsonOrThrow(text: string): unknown {
  const marked = markIntegers(text);
  return marked === text ? JSON.parse(text) : reviveIntegers(JSON.parse(marked));
}

/** The value of a JSON text, or undefined when it is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return parseJsonOrThrow(text);
  } catch {
    return undefined;
  }
}

/** Like JSON.stringify, for whatever may hold a `LargeInteger`: a call's arguments, or a result. */
export function stringifyJson(
  value: unknown,
  replacer?: (key: string, value: unknown) => unknown,
  indent?: number,
): string {
  return withBareIntegers(() => JSON.stringify(value, replacer, indent));
}

/** JSON text that is the same whatever the order of each object's fields. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_, part: unknown) => {
    if (typeof part !== 'object' || part === null || Array.isArray(part)) return part;
    return Object.fromEntries(Object.entries(part).toSorted(([a], [b]) => (a < b ? -1 : 1)));
  });
}

/** Measures depth on the text, because a value nested thousands deep overflows the stack. */
export function nestsDeeperThan(json: string, limit: number): boolean {
  let depth = 0;
  let inString = false;
  for (let at = 0; at < json.length; at++) {
    const char = json[at];
    if (inString) {
      if (char === '\\') at++;
      else if (char === '"') inString = false;
    } else if (char === '"') inString = true;
    else if (char === '}' || char === ']') depth--;
    else if ((char === '{' || char === '[') && ++depth > limit) return true;
  }
  return false;
}

/** The fields that are neither null nor undefined. */
export function withoutNulls(fields: Record<string, unknown>): Record<string, unknown> {
  const isGiven = ([, value]: [string, unknown]): boolean => value !== null && value !== undefined;
  return Object.fromEntries(Object.entries(fields).filter(isGiven));
}
