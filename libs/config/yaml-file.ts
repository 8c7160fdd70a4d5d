import { isMap, isNode, isScalar, LineCounter, parseDocument, visit } from 'yaml';
import type { z } from 'zod';
import { messageOf, parseOrThrow } from '#protocol';
import { ConfigError } from './error.js';
import { readTextFile } from './text-file.js';
import type { Environment } from './variables.js';

export interface YamlFile<T> {
  value: T;
  /** `file:line` of a field, or of the nearest thing around it. */
  placeOf: (path: PropertyKey[]) => string;
}

/** Reads and checks a YAML file. `${NAME}` in a value is a variable, and an empty value is none. */
export function readYamlFile<T>(file: string, schema: z.ZodType<T>, env: Environment): YamlFile<T> {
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
    Scalar(role, node) {
      if (role === 'key' || typeof node.value !== 'string') return;
      node.value = node.value.replace(/\$\{([^}]*)\}/g, (_, name: string) => {
        const value = Object.hasOwn(env, name) ? env[name] : undefined;
        if (value !== undefined) return value;
        throw new ConfigError(`${placeAt(node.range?.[0])}: the variable ${name} is not set.`);
      });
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
