#!/usr/bin/env node
// Loading the commands would take as long again as starting Node.
if (process.argv.length === 3 && process.argv[2] === '--version') {
  const { version } = await import('../dist/bundle/cli/version.js');
  console.log(version);
} else {
  const { main } = await import('../dist/bundle/cli/main.js');
  await main(process.argv.slice(2));
  process.exit();
}
