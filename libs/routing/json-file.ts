import { type Node, type ParseError, parseTree, printParseErrorCode } from 'jsonc-parser';
import type { z } from 'zod';
import type { Texts } from './texts.js';

/** A mistake in a file, at an offset in its text. */
export class RuleFileError extends Error {
  constructor(
    message: string,
    readonly offset: number,
  ) {
    super(message);
  }
}

/** Parses JSON with comments and trailing commas. A file with nothing in it is an empty object. */
export function parseJsonTree(text: string, texts: Texts): Node {
  const errors: ParseError[] = [];
  const options = { allowTrailingComma: true, allowEmptyContent: true };
  const root = parseTree(withLowerCaseLiterals(text), errors, options);
  const [first] = errors;
  if (!first) return root ?? { type: 'object', offset: 0, length: 0 };
  throw new RuleFileError(
    texts.warnings.invalidJson(printParseErrorCode(first.error)),
    first.offset,
  );
}

/** People who write Python or use spreadsheets type `False` and `NULL`. */
function withLowerCaseLiterals(text: string): string {
  return text.replace(/"(?:[^"\\\n]|\\.)*"?|\b(?:true|false|null)\b/gi, (token) =>
    token.startsWith('"') ? token : token.toLowerCase(),
  );
}

/** Gives a node's value in the schema's form, or throws its first mistake. */
export function parseNode<T>(node: Node, name: string, schema: z.ZodType<T>, texts: Texts): T {
  const result = schema.safeParse(readValue(node, texts));
  if (result.success) return result.data;

  const { issues } = result.error;
  // A misspelt key also causes a missing one, and is the better thing to report.
  for (const issue of issues) {
    if (issue.code !== 'unrecognized_keys') continue;
    const [key = ''] = issue.keys;
    const { offset } = nodeAt(node, [...issue.path, key]);
    throw new RuleFileError(texts.warnings.unknownKey(key), offset);
  }
  const { path = [], message = '' } = issues[0] ?? {};
  const key = path.find((step) => typeof step === 'string') ?? name;
  throw new RuleFileError(texts.warnings.mustBe(key, message), nodeAt(node, path).offset);
}

/** The node at a path, or the nearest one above it. */
export function nodeAt(root: Node, path: readonly PropertyKey[]): Node {
  return path.reduce((node: Node, step) => {
    const child =
      typeof step === 'number'
        ? node.children?.[step]
        : listProperties(node).find(([key]) => key === step)?.[1];
    return child ?? node;
  }, root);
}

/** Keys are lower-cased, and those that start with `_` are comments. */
function listProperties(node: Node): [key: string, value: Node][] {
  if (node.type !== 'object') return [];
  return (node.children ?? []).flatMap(({ children: [keyNode, value] = [] }) => {
    const key = String(keyNode?.value).trim().toLowerCase();
    return value && !key.startsWith('_') ? [[key, value]] : [];
  });
}

/** A key set to null counts as absent. */
function readValue(node: Node, texts: Texts): unknown {
  if (node.type === 'array') return node.children?.map((child) => readValue(child, texts));
  if (node.type === 'object') {
    const values = new Map<string, unknown>();
    for (const [key, value] of listProperties(node)) {
      if (values.has(key)) throw new RuleFileError(texts.warnings.repeatedKey(key), value.offset);
      if (value.type !== 'null') values.set(key, readValue(value, texts));
    }
    return Object.fromEntries(values);
  }
  // An accent that an editor has replaced with U+FFFD would give a word that never matches.
  if (String(node.value).includes('\uFFFD')) {
    throw new RuleFileError(texts.warnings.notUnicode, node.offset);
  }
  return node.value;
}
