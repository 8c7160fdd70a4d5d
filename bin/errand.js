#!/usr/bin/env node
const { main } = await import('../dist/apps/cli/main.js');

process.exit(await main(process.argv));
