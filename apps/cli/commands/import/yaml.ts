// Writes YAML in pieces, so that a line can wait as a comment until its secret has been set.
import { stringify } from 'yaml';

/** `${…}` is escaped, because errand would look it up and agent.cpp did not. */
export function toYaml(value: object, depth = 0): string[] {
  const text = stringify(value, escapePlaceholders, { lineWidth: 0 });
  return text
    .trimEnd()
    .split('\n')
    .map((line) => '  '.repeat(depth) + line);
}

function escapePlaceholders(_key: unknown, value: unknown): unknown {
  return typeof value === 'string' ? value.replace(/\$\{[^}]*\}/g, '$$$&') : value;
}

/** A field of an entry of a section. */
export function secretLine(field: string, secret: string): string {
  return `    ${field}: '\${secret:${secret}}'`;
}

/** Removing the first character makes each line count again. */
export function commentOut(lines: string[]): string[] {
  return lines.map((line) => `#${line}`);
}

export function section(name: string, lines: string[]): string[] {
  return lines.length > 0 ? ['', `${name}:`, ...lines] : [];
}

/** A name that errand takes for a provider, a channel or an MCP server, and that is not in `taken`. */
export function takeName(given: string, fallback: string, taken: Set<string>): string {
  const words = given.slice(0, 28).match(/[A-Za-z0-9]+(?:[_-][A-Za-z0-9]+)*/g);
  const stem = words?.join('-') ?? fallback;
  let name = stem;
  for (let count = 2; taken.has(name); count++) name = `${stem}-${count}`;
  taken.add(name);
  return name;
}
