// Bundles errand's programs with their libraries, because Node takes longer to find and open 1,800
// modules than to run them. It starts from tsc's output, which has the types that NestJS injects by.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { collectLicences, withoutZodLocales } from './bundling.js';

const FOLDER = 'dist/bundle';

/** Each program is bundled alone, so that a small one shares no chunk with a large one. */
const PROGRAMS = {
  cli: {
    main: 'dist/apps/cli/main.js',
    version: 'dist/apps/cli/version.js',
    // The chaos tests watch a worker's Redis calls through the bundle's own copy of the library.
    ioredis: 'ioredis',
  },
  spawner: ['dist/libs/sandbox/spawner/main.js'],
  parser: ['dist/libs/tools/documents/parser/main.js'],
  schema: ['dist/libs/models/schema/thread.js'],
};

const EXTERNAL = [
  // It starts its threads from a file of its own.
  'tinypool',
  // It runs the xdg-open that lies beside it.
  'open',
  // It finds its native code beside itself.
  'msgpackr-extract',
  // The release test reads the commands and flags through it.
  'commander',
  // NestJS loads these for features that errand does not use, and they are not installed.
  '@fastify/static',
  '@nestjs/microservices',
  '@nestjs/websockets',
  'class-transformer',
  'class-validator',
];

/** Libraries that are written as CommonJS call `require` for Node's own modules. */
const DEFINE_REQUIRE = `import { createRequire as createBundleRequire } from 'node:module';
const require = createBundleRequire(import.meta.url);`;

async function bundle([name, entryPoints]) {
  const { metafile } = await build({
    entryPoints,
    outdir: join(FOLDER, name),
    bundle: true,
    // What the source imports lazily becomes a chunk, which loads as lazily.
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    // Libraries' ES modules come first, because what errand does not use can be left out of them.
    mainFields: ['module', 'main'],
    external: EXTERNAL,
    // NestJS counts on this having run first, but chunks keep only the order that imports state.
    inject: name === 'cli' ? ['reflect-metadata'] : [],
    banner: { js: DEFINE_REQUIRE },
    // ioredis reads it when a Redis URL asks for `showFriendlyErrorStack`.
    define: { __dirname: 'import.meta.dirname' },
    // Stack traces show names, and NestJS makes the operation ids of OpenAPI from them.
    keepNames: true,
    // Node keeps all source text in memory, comments and indentation too.
    minifyWhitespace: true,
    lineLimit: 120,
    // For `node --enable-source-maps`. Without that flag they cost nothing.
    sourcemap: true,
    sourcesContent: false,
    legalComments: 'none',
    plugins: [withoutZodLocales],
    metafile: true,
    logLevel: 'warning',
  });
  checkLazyImports(metafile.inputs);
  return Object.keys(metafile.inputs);
}

/** Node gives a CommonJS package's exports by name, but as a chunk it has only `default`. */
function checkLazyImports(inputs) {
  for (const [file, { imports }] of Object.entries(inputs)) {
    for (const { kind, path, original } of imports) {
      if (kind !== 'dynamic-import' || inputs[path]?.format !== 'cjs') continue;
      const byName = new RegExp(`(?<!{ default: \\w+ } = await )import\\(.${original}.\\)`);
      if (!byName.test(readFileSync(file, 'utf8'))) continue;
      const remedy = `const { default: name } = await import('${original}')`;
      throw new Error(`${file} imports a CommonJS package lazily, which needs: ${remedy}`);
    }
  }
}

rmSync(FOLDER, { recursive: true, force: true });
const inputs = await Promise.all(Object.entries(PROGRAMS).map(bundle));
writeFileSync(join(FOLDER, 'licenses.txt'), collectLicences(inputs.flat()));
