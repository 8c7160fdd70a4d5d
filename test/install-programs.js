import { existsSync } from 'node:fs';
import { installPrograms, programsFor } from '../dist/apps/cli/local/packages.js';
import { findProgram } from '../dist/libs/sandbox/find-program.js';

/** The programs that tools run in the tests, with their packages. */
const FOR_TOOLS = {
  curl: 'curl',
  ffmpeg: 'ffmpeg',
  git: 'git',
  pdftotext: 'poppler-utils',
  socat: 'socat',
};

export default async function installWhatTestsNeed() {
  if (process.platform !== 'linux') {
    throw new Error('The tests run real sandboxes, which need Linux. Use a Linux virtual machine.');
  }
  await installPrograms([
    ...programsFor({ redis_url: undefined, sandbox: 'bwrap' }),
    ...Object.entries(FOR_TOOLS).flatMap(([program, name]) => (findProgram(program) ? [] : name)),
    // A Python in a home folder is out of a sandbox's sight.
    ...(existsSync('/usr/bin/python3') ? [] : ['python3']),
  ]);
}
