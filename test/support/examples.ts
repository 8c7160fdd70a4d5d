import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PROJECT } from './basics.js';
import { type Env, NODE, type Outcome, Process } from './process.js';

/** The address that the docs give for a service. */
const DOCUMENTED_URL = /http:\/\/(?:localhost|127\.0\.0\.1):\d+/g;

/** The first code block under a heading of docs/protocols.md, for the service at `url`. */
function readExample(heading: string, url: string): string {
  const page = readFileSync(join(PROJECT, 'docs/protocols.md'), 'utf8');
  const section = page.split(/^## /m).find((text) => text.startsWith(`${heading}\n`));
  const code = /^```\w+\n(.*?)^```/ms.exec(section ?? '')?.[1];
  if (code === undefined) throw new Error(`The page has no example under ${heading}.`);
  return code.replaceAll(DOCUMENTED_URL, url);
}

/** Runs an example in JavaScript, with the project's own packages. */
export function runExample(heading: string, url: string, env: Env): Promise<Outcome> {
  const command = [...NODE, '--input-type=module', '--eval', readExample(heading, url)];
  return new Process(command, PROJECT, env).outcome();
}
