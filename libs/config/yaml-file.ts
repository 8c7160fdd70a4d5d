import { isMap, isNode, isPair, isScalar, LineCounter, parseDocument, visit } from 'yaml';
import type { z } from 'zod';
import { messageOf, parseOrThrow } from '#protocol';
import { ConfigError } from './error.js';
import { readTextFile } from './text-file.js';

/** The value of `${name}`. It throws if there is none. */
export type LookUp = (name: string) => string;

export interface YamlFile<T> {
  value: T;
  /** `file:line` of a field, or of the nearest thing around it. */
  placeOf: (path: PropertyKey[]) => string;
}

/**
 * Reads and checks a YAML file. An empty value is none. `${NAME}` is looked up, but for in the
 * fields that `literal` names, and `$${` stands for `${`.
 */
export function readYamlFile<T>(
  file: string,
  schema: z.ZodType<T>,
  lookUp: LookUp,
  literal: string[] = [],
): YamlFile<T> {
  const lineCounter = new LineCounter();
  // Pretty errors quote the line, which can hold a secret.
  const document = parseDocument(readTextFile(file), {
    lineCounter,
    prettyErrors: false,
    merge: true,
  });
  const placeAt = (offset = 0): string => `${file}:${lineCounter.linePos(offset).line}`;
  const [syntax] = document.errors;
  if (syntax) throw new ConfigError(`${placeAt(syntax.pos[0])}: ${syntax.message}`);

  visit(document, {
    Scalar(role, node, ancestors) {
      if (role === 'key' || typeof node.value !== 'string') return;
      const field = ancestors.find(isPair)?.key;
      if (isScalar(field) && literal.includes(String(field.value))) return;
      try {
        node.value = node.value.replace(/\$(\$?)\{([^}]*)\}/g, (whole, escaped, name: string) =>
          escaped ? whole.slice(1) : lookUp(name),
        );
      } catch (error) {
        throw new ConfigError(`${placeAt(node.range?.[0])}: ${messageOf(error)}`);
      }
    },
    Pair: (_, { value }) => (isScalar(value) && value.value === null ? visit.REMOVE : undefined),
  });

  function placeOf(path: PropertyKey[]): string {
    if (path.length === 0) return placeAt();
    const parent = document.getIn(path.slice(0, -1), true);
    const node = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path.at(-1))?.key
      : document.getIn(path, true);
    return isNode(node) ? placeAt(node.range?.[0]) : placeOf(path.slice(0, -1));
  }

  let data: unknown;
  try {
    data = document.toJS() ?? {};
  } catch (error) {
    throw new ConfigError(`${file}: ${messageOf(error)}`);
  }
  const value = parseOrThrow(
    schema,
    data,
    ({ path, message }) => new ConfigError(`${placeOf(path)}: ${message}`),
  );
  return { value, placeOf };
}
