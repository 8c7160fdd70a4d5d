import { installPrograms, programsFor } from '../dist/apps/cli/local/packages.js';

export default async function installRedisAndBubblewrap() {
  if (process.platform !== 'linux') {
    throw new Error('The tests run real sandboxes, which need Linux. Use a Linux virtual machine.');
  }
  await installPrograms(programsFor({ redis_url: undefined, sandbox: 'bwrap' }));
}
