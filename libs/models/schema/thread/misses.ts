import type { ErrorObject } from 'ajv';

const MAX_MISSES = 10;
const MAX_LINE_CHARS = 300;
/** What ajv's messages leave out, though it is needed to put the miss right. */
const DETAILS = ['allowedValues', 'allowedValue', 'additionalProperty', 'unevaluatedProperty'];

export function describeMisses(errors: ErrorObject[], root: string): string {
  const lines = [...new Set(errors.map((error) => lineOf(error, root)))];
  const more = lines.length > MAX_MISSES ? [`and ${lines.length - MAX_MISSES} more`] : [];
  return [...lines.slice(0, MAX_MISSES), ...more].join('\n');
}

function lineOf({ instancePath, message, params }: ErrorObject, root: string): string {
  const detail = DETAILS.find((name) => name in params);
  const line = `${root}${instancePath} ${message}${detail ? `: ${JSON.stringify(params[detail])}` : ''}`;
  return line.slice(0, MAX_LINE_CHARS).toWellFormed();
}
