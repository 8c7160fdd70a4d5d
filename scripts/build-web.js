// Bundles apps/web into dist/web: index.html, and assets whose names hold a hash of their content.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { build } from 'esbuild';
import { collectLicences, withoutZodLocales } from './bundling.js';

const OUT = 'dist/web';
/** The page runs them in this order. */
const ENTRIES = ['apps/web/prelude.ts', 'apps/web/main.tsx'];

const { metafile, outputFiles } = await build({
  entryPoints: ENTRIES,
  tsconfig: 'apps/web/tsconfig.json',
  outdir: join(OUT, 'assets'),
  entryNames: '[name]-[hash]',
  bundle: true,
  splitting: true,
  format: 'esm',
  target: ['chrome123', 'firefox128', 'safari17.5'],
  minify: true,
  legalComments: 'none',
  loader: { '.woff2': 'file', '.svg': 'file' },
  plugins: [withoutZodLocales],
  metafile: true,
  write: false,
  logLevel: 'warning',
});

const { inputs, outputs } = metafile;
const findOutput = (isWanted) => Object.keys(outputs).find((path) => isWanted(outputs[path], path));
const scripts = ENTRIES.map((entry) => findOutput(({ entryPoint }) => entryPoint === entry));
const styles = outputs[scripts.at(-1)].cssBundle;
const icon = findOutput((_, path) => /\/logo-\w+\.svg$/.test(path));

/** The chunks that the scripts import at once, which the browser can then fetch side by side. */
function listStaticImports() {
  const found = new Set(scripts);
  for (const script of found) {
    for (const { kind, path } of outputs[script].imports) {
      if (kind === 'import-statement') found.add(path);
    }
  }
  return [...found].slice(scripts.length);
}

function writePage() {
  const url = (path) => relative(OUT, path).replaceAll('\\', '/');
  const tags = [
    `<link rel="icon" href="${url(icon)}" />`,
    `<link rel="stylesheet" href="${url(styles)}" />`,
    ...listStaticImports().map((path) => `<link rel="modulepreload" href="${url(path)}" />`),
    ...scripts.map((path) => `<script type="module" src="${url(path)}"></script>`),
  ];
  const page = readFileSync('apps/web/index.html', 'utf8');
  writeFileSync(join(OUT, 'index.html'), page.replace('<!-- assets -->', tags.join('\n    ')));
}

rmSync(OUT, { recursive: true, force: true });
for (const { path, contents } of outputFiles) {
  // The main style sheet has the styles of every page, so those of the chunks are repeats.
  if (path.endsWith('.css') && relative(styles, path) !== '') continue;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, contents);
}
writeFileSync(join(OUT, 'licenses.txt'), collectLicences(Object.keys(inputs)));
writePage();
