// The Python environment of the tests, which is made at first use and whenever its pins change.
import { copyFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { installPrograms } from '../../apps/cli/install/packages.js';
import { PROJECT } from '../support/basics.js';
import { type Env, type Outcome, Process } from '../support/process.js';

export const CLIENT = join(PROJECT, 'clients/python');
const VENV = join(CLIENT, '.venv');
const PINS = join(CLIENT, 'requirements-dev.txt');
const INSTALLED = join(VENV, 'installed.txt');
const PIP_FLAGS = ['-q', '--no-compile', '--no-deps', '--disable-pip-version-check'];

/** Runs a program of the environment, in the client's folder. */
export function runInVenv(
  [program = '', ...args]: string[],
  env?: Env,
  input?: string,
): Promise<Outcome> {
  return new Process([join(VENV, 'bin', program), ...args], CLIENT, env, input).outcome();
}

export async function prepareVenv(): Promise<void> {
  if (existsSync(INSTALLED) && readFileSync(INSTALLED).equals(readFileSync(PINS))) return;
  // The developer's own variables tell pip where its packages are.
  const run = (...command: string[]): Promise<Outcome> =>
    new Process(command, CLIENT, process.env).outcome();
  const require = async (...command: string[]): Promise<void> => {
    const { code, stderr } = await run(...command);
    if (code === 0) return;
    throw new Error(`The tests need Python 3.10 or later, with pip 22.3 or later. ${stderr}`);
  };
  // Debian's Python comes without it.
  if ((await run('python3', '-c', 'import pip')).code !== 0) await installPrograms(['python3-pip']);
  await require('python3', '-c', 'import sys; assert sys.version_info >= (3, 10), sys.version');
  // A pip of its own would take the environment nearly as long as all other packages.
  await require('python3', '-m', 'venv', '--clear', '--without-pip', VENV);
  await require('python3', '-m', 'pip', '--python', VENV, 'install', ...PIP_FLAGS, '-r', PINS);
  copyFileSync(PINS, INSTALLED);
}

/** Runs the client's generator on the OpenAPI document of the errand at `url`. */
export async function generateClient(url: string, ...flags: string[]): Promise<Outcome> {
  const document = await (await fetch(`${url}/openapi.json`)).text();
  return runInVenv(['python', 'scripts/generate.py', ...flags], {}, document);
}
