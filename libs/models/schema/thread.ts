// Runs in a thread of its own, because a caller's schema can keep ajv busy for ever.
import { runInNewContext } from 'node:vm';
import { Ajv, type ErrorObject, type Options, type SchemaObject, type ValidateFunction } from 'ajv';
import { Ajv2019 } from 'ajv/dist/2019.js';
import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import { errorCode, errorMessage } from '#base';
import { describeCostlySchema } from '../prompts.js';

/** An ordinary check takes a thousandth of this, so a busy machine does not fail one. */
const TIMEOUT_MS = 10_000;
const MAX_MISSES = 10;
const MAX_LINE_CHARS = 300;
/** ajv's messages leave these out, though the model needs them to correct its value. */
const DETAILS = ['allowedValues', 'allowedValue', 'additionalProperty', 'unevaluatedProperty'];
const MAX_REASON_CHARS = 500;
/** A $ref that leads back to itself shows only when a value is checked. */
const PROBES = [null, {}, [], '', 0];

type Draft = typeof Ajv | typeof Ajv2019 | typeof Ajv2020;

const OPTIONS: Options = {
  strict: false,
  logger: false,
  allErrors: true,
  ownProperties: true,
  inlineRefs: false,
  // 19.99 is a multiple of 0.01, though not in floating point.
  multipleOfPrecision: 6,
  code: { regExp: Object.assign(lenientRegExp, { code: 'lenientRegExp' }) },
};

/** These check schemas against their draft. They are kept, since compiling a draft is slow. */
const inspectors = new Map<Draft, InstanceType<Draft>>();

/** The schema and the value are JSON texts. Without a value, the schema itself is checked. */
export interface Check {
  schema: string;
  value?: string;
  /** What the messages call the value. */
  name?: string;
  timeoutMs?: number;
}

/** Says what is wrong, if anything. The time limit starts here, after any wait for a thread. */
export default function runCheck({ timeoutMs = TIMEOUT_MS, ...check }: Check): unknown {
  try {
    return runInNewContext('run()', { run: () => findProblem(check) }, { timeout: timeoutMs });
  } catch (error) {
    if (errorCode(error) !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    // An inspector may have been stopped halfway through compiling its draft.
    inspectors.clear();
    return describeCostlySchema(`${timeoutMs / 1000} seconds`);
  }
}

function findProblem({ schema, value, name = 'result' }: Check): string | undefined {
  try {
    const check = compile(JSON.parse(schema));
    if (value !== undefined) {
      return check(JSON.parse(value)) ? undefined : describeMisses(check.errors ?? [], name);
    }
    for (const probe of PROBES) check(probe);
    return undefined;
  } catch (error) {
    if (error instanceof RangeError) return 'A $ref never ends, or the nesting is too deep.';
    return `The schema cannot be used: ${errorMessage(error).slice(0, MAX_REASON_CHARS).toWellFormed()}`;
  }
}

/** Throws if the schema is bad. ajv is given no loader, so it fetches nothing. */
function compile(given: unknown): ValidateFunction {
  if (typeof given === 'boolean') return new Ajv().compile(given);
  if (typeof given !== 'object' || given === null || Array.isArray(given)) {
    throw new Error('it is not an object');
  }
  // $async is ajv's own keyword, and would turn every verdict into a promise.
  const { $schema, $async: _, ...schema }: SchemaObject = given;
  const drafts = selectDrafts(String($schema));
  const faults = drafts.map((draft) => findFault(schema, draft));
  const Draft = drafts[faults.indexOf(undefined)];
  if (!Draft) throw new Error(faults[0]);

  // Each schema gets a new instance, because ajv remembers every $id that it has seen.
  const ajv = new Draft({ ...OPTIONS, validateSchema: false });
  formats.default(ajv, { keywords: false });
  return ajv.removeKeyword('id').compile(schema);
}

function selectDrafts(name: string): Draft[] {
  if (/draft-0[467]/.test(name)) return [Ajv];
  if (name.includes('2019-09')) return [Ajv2019];
  return name.includes('2020-12') ? [Ajv2020] : [Ajv2020, Ajv];
}

function findFault(schema: SchemaObject, Draft: Draft): string | undefined {
  const inspector = inspectors.get(Draft) ?? new Draft({ ...OPTIONS, allErrors: false });
  inspectors.set(Draft, inspector);
  if (inspector.validateSchema(schema) === true) return undefined;
  return describeMisses(inspector.errors?.slice(0, 1) ?? [], 'schema');
}

/** Patterns from other languages have escapes, such as `\_`, that the Unicode flag refuses. */
function lenientRegExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}

function describeMisses(errors: ErrorObject[], root: string): string {
  const lines = [...new Set(errors.map((error) => describeMiss(error, root)))];
  const more = lines.length > MAX_MISSES ? [`and ${lines.length - MAX_MISSES} more`] : [];
  return [...lines.slice(0, MAX_MISSES), ...more].join('\n');
}

function describeMiss({ instancePath, message, params }: ErrorObject, root: string): string {
  const detail = DETAILS.find((name) => name in params);
  const line = `${root}${instancePath} ${message}${detail ? `: ${JSON.stringify(params[detail])}` : ''}`;
  return line.slice(0, MAX_LINE_CHARS).toWellFormed();
}
