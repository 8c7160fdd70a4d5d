import { Ajv, type Options, type SchemaObject, type ValidateFunction } from 'ajv';
import { Ajv2019 } from 'ajv/dist/2019.js';
import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import { describeMisses } from './misses.js';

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

/** Compiling a draft's own schema is most of the work, so that is done once. */
const inspectors = new Map<Draft, InstanceType<Draft>>();

/** Throws why the schema is bad. With no loader, ajv fetches nothing. */
export function compile(given: unknown): ValidateFunction {
  if (typeof given === 'boolean') return new Ajv().compile(given);
  if (typeof given !== 'object' || given === null || Array.isArray(given)) {
    throw new Error('it is not an object');
  }
  // $async is ajv's own keyword, and would turn every verdict into a promise.
  const { $schema, $async: _, ...schema }: SchemaObject = given;
  const drafts = draftsFor(String($schema));
  const faults = drafts.map((draft) => faultsOf(schema, draft));
  const Draft = drafts[faults.indexOf(undefined)];
  if (!Draft) throw new Error(faults[0]);

  // A new one each time, since it remembers every $id that it has seen.
  const ajv = new Draft({ ...OPTIONS, validateSchema: false });
  formats.default(ajv, { keywords: false });
  return ajv.removeKeyword('id').compile(schema);
}

function draftsFor(name: string): Draft[] {
  if (/draft-0[467]/.test(name)) return [Ajv];
  if (name.includes('2019-09')) return [Ajv2019];
  return name.includes('2020-12') ? [Ajv2020] : [Ajv2020, Ajv];
}

function faultsOf(schema: SchemaObject, Draft: Draft): string | undefined {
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
