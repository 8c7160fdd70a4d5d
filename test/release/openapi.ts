// Finds where an OpenAPI document no longer offers what an earlier one did.
import { isDeepStrictEqual } from 'node:util';
import { sample, stringMatching } from 'fast-check';
import { z } from 'zod';

const Schema = z.looseObject({
  $ref: z.string().optional(),
  type: z.string().optional(),
  nullable: z.boolean().optional(),
  enum: z.array(z.unknown()).optional(),
  pattern: z.string().optional(),
  required: z.array(z.string()).optional(),
  get properties() {
    return z.record(z.string(), Schema).optional();
  },
  get additionalProperties() {
    return z.union([z.boolean(), Schema]).optional();
  },
  get items() {
    return Schema.optional();
  },
  get allOf() {
    return z.array(Schema).optional();
  },
  get oneOf() {
    return z.array(Schema).optional();
  },
  get anyOf() {
    return z.array(Schema).optional();
  },
});
type Schema = z.infer<typeof Schema>;

const Body = z.object({
  required: z.boolean().optional(),
  content: z.record(z.string(), z.object({ schema: Schema.optional() })).optional(),
});
type Body = z.infer<typeof Body>;

const Parameter = z.object({
  name: z.string(),
  in: z.string(),
  required: z.boolean().optional(),
  schema: Schema,
});

const Operation = z.object({
  operationId: z.string(),
  security: z.array(z.record(z.string(), z.unknown())).optional(),
  parameters: z.array(Parameter).default([]),
  requestBody: Body.optional(),
  responses: z.record(z.string(), Body),
});
type Operation = z.infer<typeof Operation>;

const Document = z.object({
  paths: z.record(z.string(), z.record(z.string(), Operation)),
  components: z.object({
    securitySchemes: z.record(z.string(), z.unknown()),
    schemas: z.record(z.string(), Schema),
  }),
});
type Document = z.infer<typeof Document>;

/** What a caller sent must still be accepted, and what it read must still be there. */
type Direction = 'request' | 'response';

interface Comparison {
  before: Document;
  after: Document;
  direction: Direction;
}

const LOWER_LIMITS = ['minimum', 'minLength', 'minItems', 'minProperties'];
const UPPER_LIMITS = ['maximum', 'maxLength', 'maxItems', 'maxProperties'];
const RANDOM_SAMPLES = 500;
const LONGEST_SAMPLE = 5000;

/** The document without its prose, and without the noise that zod adds to times and integers. */
export function keepPromises(document: unknown): unknown {
  const text = JSON.stringify(Document.parse(document), function (this: Schema, key, value) {
    const isProse = key === 'description' && typeof value === 'string';
    const isImplied =
      (key === 'pattern' && this.format === 'date-time') ||
      Math.abs(Number(typeof value === 'number' && value)) === Number.MAX_SAFE_INTEGER;
    return isProse || isImplied || key === 'example' ? undefined : (value as unknown);
  });
  return JSON.parse(text);
}

/** One sentence for each promise of `released` that `current` breaks. */
export function findBreaks(released: unknown, current: unknown): string[] {
  const before = Document.parse(keepPromises(released));
  const after = Document.parse(keepPromises(current));
  const schemes = Object.entries(before.components.securitySchemes)
    .filter(([name, scheme]) => !isDeepStrictEqual(scheme, after.components.securitySchemes[name]))
    .map(([name]) => `The security scheme ${name} has changed`);
  const routes = Object.entries(before.paths).flatMap(([path, methods]) =>
    Object.entries(methods).flatMap(([method, was]) => {
      const place = `${method.toUpperCase()} ${path}`;
      const now = after.paths[path]?.[method];
      return now ? compareOperations(was, now, place, before, after) : [`${place} is gone`];
    }),
  );
  return [...new Set([...schemes, ...routes])];
}

function compareOperations(
  was: Operation,
  now: Operation,
  place: string,
  before: Document,
  after: Document,
): string[] {
  const request: Comparison = { before, after, direction: 'request' };
  const response: Comparison = { before, after, direction: 'response' };
  const listWaysIn = ({ security = [] }: Operation): string[] =>
    security.length > 0 ? security.map((way) => Object.keys(way).join()) : ['no key'];
  const gatherParameters = ({ parameters }: Operation): Schema => ({
    properties: Object.fromEntries(parameters.map((one) => [`${one.in}.${one.name}`, one.schema])),
    required: parameters.filter((one) => one.required).map((one) => `${one.in}.${one.name}`),
  });
  return [
    // Generated clients name their methods after it.
    ...when(was.operationId !== now.operationId, `${place} is no longer ${was.operationId}`),
    ...listWaysIn(was).flatMap((way) =>
      when(!listWaysIn(now).includes(way), `${place} no longer works with ${way}`),
    ),
    ...compareSchemas(gatherParameters(was), gatherParameters(now), `${place} parameters`, request),
    ...when(now.requestBody?.required && !was.requestBody?.required, `${place} now needs a body`),
    ...compareBodies(was.requestBody ?? {}, now.requestBody ?? {}, `${place} body`, request),
    ...Object.entries(was.responses).flatMap(([status, body]) => {
      const answer = now.responses[status];
      if (!answer) return [`${place} ${status} is gone`];
      return compareBodies(body, answer, `${place} ${status}`, response);
    }),
  ];
}

function compareBodies(was: Body, now: Body, place: string, comparison: Comparison): string[] {
  return Object.entries(was.content ?? {}).flatMap(([type, { schema = {} }]) => {
    const content = now.content?.[type];
    if (!content) return [`${place} as ${type} is gone`];
    return compareSchemas(schema, content.schema ?? {}, place, comparison);
  });
}

function compareSchemas(old: Schema, next: Schema, at: string, comparison: Comparison): string[] {
  // A shared schema goes by its own name, so that one change is reported once.
  const place = old.$ref?.split('/').at(-1) ?? at;
  const was = resolve(old, comparison.before);
  const now = resolve(next, comparison.after);
  const [oldVariants, variants] = [was.oneOf ?? was.anyOf, now.oneOf ?? now.anyOf];
  if (oldVariants || variants)
    return compareVariants(oldVariants ?? [was], variants ?? [now], place, comparison);

  const isRequest = comparison.direction === 'request';
  const [narrow, wide] = isRequest ? [was, now] : [now, was];
  const typeFits =
    [undefined, narrow.type].includes(wide.type) ||
    (narrow.type === 'integer' && wide.type === 'number');
  if (!typeFits) return [`${place} was ${was.type ?? 'anything'} and is ${now.type ?? 'anything'}`];

  const compareInner = (from: unknown, to: unknown, name: string): string[] => {
    if (from === false) return [];
    if (to === false) return when(from !== undefined, `${name} is gone`);
    const [first = {}, second = {}] = [from, to].map((one) => Schema.safeParse(one).data);
    return from || to ? compareSchemas(first, second, name, comparison) : [];
  };
  return [
    ...when(
      narrow.nullable && !wide.nullable && wide.type,
      `${place} ${isRequest ? 'no longer takes' : 'can now be'} null`,
    ),
    ...(was.enum ?? []).flatMap((value) =>
      when(now.enum?.includes(value) === false, `${place} has lost ${JSON.stringify(value)}`),
    ),
    ...((isRequest ? now : was).required ?? []).flatMap((name) =>
      when(
        !(isRequest ? was : now).required?.includes(name) && now.properties?.[name],
        `${place}.${name} is ${isRequest ? 'now required' : 'no longer always there'}`,
      ),
    ),
    ...(isRequest
      ? compareLimits(was, now, place)
      : when(
          was.format && was.format !== now.format,
          `${place} is no longer a ${String(was.format)}`,
        )),
    ...Object.entries(was.properties ?? {}).flatMap(([name, field]) =>
      compareInner(field, now.properties?.[name] ?? false, `${place}.${name}`),
    ),
    ...compareInner(was.additionalProperties, now.additionalProperties, `${place}.*`),
    ...compareInner(was.items, now.items, `${place}[]`),
  ];
}

/** Each old variant needs a successor. A variant with a fixed `type`, as events have, keeps it. */
function compareVariants(
  was: Schema[],
  now: Schema[],
  at: string,
  comparison: Comparison,
): string[] {
  const listTags = (variant: Schema, document: Document): unknown[] =>
    resolve(variant, document).properties?.type?.enum ?? [];
  return was.flatMap((variant) => {
    const [tag] = listTags(variant, comparison.before);
    const place = typeof tag === 'string' ? `${at}(${tag})` : at;
    const [closest = [`${place} is gone`]] = now
      .filter((other) => tag === undefined || listTags(other, comparison.after).includes(tag))
      .map((other) => compareSchemas(variant, other, place, comparison))
      .toSorted((a, b) => a.length - b.length);
    return closest;
  });
}

function compareLimits(was: Schema, now: Schema, place: string): string[] {
  const isTighter = (name: string, sign: number): boolean => {
    if (!(name in now)) return false;
    const fits = (figure: unknown): boolean => sign * Number(now[name]) <= sign * Number(figure);
    // A length that is newly stated may only repeat what the old pattern implied.
    const isImplied = name.endsWith('Length') && !(name in was) && listPatterns(was).length > 0;
    return isImplied ? !sampleTexts(was).every(({ length }) => fits(length)) : !fits(was[name]);
  };
  const isNarrower = (pattern: string): boolean =>
    !listPatterns(was).includes(pattern) &&
    !sampleTexts(was).every((text) => new RegExp(pattern).test(text));
  const isNewlyExclusive = (flag: string, limit: string): boolean =>
    now[flag] === true && was[flag] !== true && now[limit] === was[limit];
  const tighter = [
    ...LOWER_LIMITS.filter((name) => isTighter(name, 1)),
    ...UPPER_LIMITS.filter((name) => isTighter(name, -1)),
    ...when(isNewlyExclusive('exclusiveMinimum', 'minimum'), 'minimum'),
    ...when(isNewlyExclusive('exclusiveMaximum', 'maximum'), 'maximum'),
    ...when(now.enum && !was.enum, 'enum'),
    ...when(now.format && now.format !== was.format, 'format'),
    ...when(listPatterns(now).some(isNarrower), 'pattern'),
  ];
  return [
    ...tighter.map((name) => `${place} has a tighter ${name}`),
    ...when(
      'default' in was && !isDeepStrictEqual(was.default, now.default),
      `${place} has another default`,
    ),
  ];
}

function listPatterns({ pattern, allOf = [] }: Schema): string[] {
  return [pattern ?? [], ...allOf.map(listPatterns)].flat();
}

/**
 * Two patterns cannot be compared, so a changed one is tried on texts that the old schema accepted:
 * random ones, and one of every length.
 */
function sampleTexts(schema: Schema): string[] {
  if (schema.enum) return schema.enum.map(String);
  const patterns = listPatterns(schema).map((pattern) => new RegExp(pattern));
  const random = sample(stringMatching(patterns[0] ?? /.*/), { seed: 1, numRuns: RANDOM_SAMPLES });
  const start = random.find(Boolean) ?? '';
  const ofEveryLength = Array.from({ length: LONGEST_SAMPLE }, (_, length) =>
    start.padEnd(length, start.at(-1)).slice(0, length),
  );
  return [...random, ...ofEveryLength].filter(
    (text) =>
      text.length >= Number(schema.minLength ?? 0) &&
      text.length <= Number(schema.maxLength ?? Infinity) &&
      patterns.every((pattern) => pattern.test(text)),
  );
}

/** Follows a reference, also in the `allOf` that OpenAPI 3.0 needs to make one nullable. */
function resolve({ $ref, ...schema }: Schema, document: Document): Schema {
  if ($ref) {
    const target = document.components.schemas[$ref.split('/').at(-1) ?? ''];
    if (!target) throw new Error(`The document has no ${$ref}.`);
    return { ...resolve(target, document), ...schema };
  }
  const { allOf: [only, ...others] = [], ...rest } = schema;
  return only?.$ref && others.length === 0 ? { ...resolve(only, document), ...rest } : schema;
}

function when(isTrue: unknown, message: string): string[] {
  return isTrue ? [message] : [];
}
