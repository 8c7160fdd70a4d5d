// A job's request as a command for a shell.
import { stringifyJson } from '#base';
import { JobRequest, type ShownRequest } from '#protocol';

const DEFAULTS = new Map(Object.entries(JobRequest.parse({ prompt: '.' })));

/** JSON leaves these as they are, and a terminal would obey them or hide them. */
const UNPRINTABLE = /[^\P{Cc}\n]|[\p{Cf}\u2028\u2029]/gu;

export interface Curl {
  command: string;
  /** The fields that the command lacks, because they are secret or their content is not at hand. */
  omitted: string[];
}

export function toCurl(url: string, request: ShownRequest): Curl {
  // A webhook's address often is its secret.
  const { files, images, erased, webhook, origin: _, ...fields } = request;
  const given = Object.entries(fields).filter(
    ([name, value]) =>
      name === 'prompt' || stringifyJson(value) !== stringifyJson(DEFAULTS.get(name)),
  );
  const body = stringifyJson(Object.fromEntries(given), undefined, 2).replace(
    UNPRINTABLE,
    toEscapes,
  );
  const command = [
    `curl ${quote(url)}`,
    '-H "Authorization: Bearer $ERRAND_API_KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${quote(body)}`,
  ].join(' \\\n  ');
  const lacks = { files: files.length > 0, images: images.length > 0, webhook: Boolean(webhook) };
  const omitted = Object.entries(lacks).flatMap(([name, isLacking]) => (isLacking ? name : []));
  return { command, omitted: [...omitted, ...erased] };
}

function toEscapes(character: string): string {
  return character.replace(
    /[^]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

function quote(word: string): string {
  return `'${word.replaceAll("'", String.raw`'\''`)}'`;
}
