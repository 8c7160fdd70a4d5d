import { isMap, isNode, isPair, isScalar, LineCounter, parseDocument, visit } from 'yaml';
import type { z } from 'zod';
import { messageOf } from '#base';
import { parseOrThrow } from '#protocol';
import { ConfigError } from './error.js';
import { readTextFile } from './text-file.js';

/** The value of `${name}`. It throws if there is none. */
export type LookUp = (name: string) => string;

export interface YamlFile<T> {
  value: T;
  /** `file:line` of a field, or of the nearest thing around it. */
  placeOf: (path: PropertyKey[]) => string;
}

/** Lists that forbid nothing when they are left out, so that an empty value could mean all or none. */
const RESTRICTION = /^(tools|keys\.[^.]+\.(agents|models))$/;

/** What text brings along when it is copied from a page, and YAML's own messages hide. */
const PASTED = [
  [/^\s*```/, 'Remove the Markdown fence.'],
  [/[\u00A0\u202F]/, 'The line has a no-break space, which YAML does not take for a space.'],
] as const;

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
  const text = readTextFile(file);
  const document = parseDocument(text, {
    lineCounter,
    prettyErrors: false,
    merge: true,
  });
  const placeAt = (offset = 0): string => `${file}:${lineCounter.linePos(offset).line}`;
  function errorAt(offset: number | undefined, message: string): ConfigError {
    const line = text.split('\n')[lineCounter.linePos(offset ?? 0).line - 1] ?? '';
    const hint = PASTED.find(([sign]) => sign.test(line))?.[1];
    return new ConfigError(`${placeAt(offset)}: ${hint ? `${message}. ${hint}` : message}`);
  }
  const [syntax] = document.errors;
  if (syntax) throw errorAt(syntax.pos[0], syntax.message);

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
    Pair(_, pair, ancestors) {
      if (!isScalar(pair.value) || pair.value.value !== null) return undefined;
      const field = [...ancestors.filter(isPair), pair].map(({ key }) => String(key)).join('.');
      if (!RESTRICTION.test(field)) return visit.REMOVE;
      const message = `${field}: has no value. Give a list, or remove the line to allow all.`;
      throw errorAt(isNode(pair.key) ? pair.key.range?.[0] : undefined, message);
    },
  });

  function offsetOf(path: PropertyKey[]): number | undefined {
    if (path.length === 0) return document.contents?.range[0];
    const parent = document.getIn(path.slice(0, -1), true);
    const node = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path.at(-1))?.key
      : document.getIn(path, true);
    return isNode(node) ? node.range?.[0] : offsetOf(path.slice(0, -1));
  }

  let data: unknown;
  try {
    data = document.toJS() ?? {};
  } catch (error) {
    throw new ConfigError(`${file}: ${messageOf(error)}`);
  }
  const value = parseOrThrow(schema, data, ({ path, message }) => errorAt(offsetOf(path), message));
  return { value, placeOf: (path) => placeAt(offsetOf(path)) };
}
