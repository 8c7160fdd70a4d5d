import type { z } from 'zod';

export interface Problem {
  path: PropertyKey[];
  /** The path as people write it: `files[0].path`. Empty for the value as a whole. */
  field: string;
  message: string;
}

const MAX_FIELD_CHARS = 200;

/** Parses outside data, and throws what `refuse` makes of the most telling problem. */
export function parseOrThrow<T>(
  schema: z.ZodType<T>,
  value: unknown,
  refuse: (problem: Problem) => Error,
): T {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  // A misspelt field is also a missing one; the misspelling is the cause.
  const issue = result.error.issues.reduce((best, next) =>
    best.code !== 'unrecognized_keys' && next.code === 'unrecognized_keys' ? next : best,
  );
  const path =
    issue.code === 'unrecognized_keys' ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path;
  const field = fieldName(path);
  throw refuse({ path, field, message: field ? `${field}: ${wording(issue)}` : wording(issue) });
}

function wording(issue: z.core.$ZodIssue): string {
  if (issue.code === 'unrecognized_keys') return 'unknown field';
  if (issue.code === 'invalid_type' && issue.input === undefined) return 'is required';
  if (issue.code === 'invalid_key') return issue.issues[0]?.message ?? issue.message;
  return issue.message;
}

function fieldName(path: PropertyKey[]): string {
  return path
    .map((part) => (typeof part === 'number' ? `[${part}]` : `.${String(part)}`))
    .join('')
    .replace(/^\./, '')
    .slice(0, MAX_FIELD_CHARS);
}

/** The value of a JSON text, or undefined when it is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Judged on the text, because values nested thousands deep overflow whatever walks them. */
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
