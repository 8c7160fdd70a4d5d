#!/usr/bin/env node
// Loading the commands would take as long again as starting Node.
if (process.argv.length === 3 && process.argv[2] === '--version') {
  const { version } = await import('../dist/apps/cli/version.js');
  console.log(version());
} else {
  const { main } = await import('../dist/apps/cli/main.js');
  process.exit(await main(process.argv));
}
