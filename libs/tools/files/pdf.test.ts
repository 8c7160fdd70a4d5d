import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { cleanUp } from '../../../test/support/basics.js';
import { withoutPrograms } from '../../../test/support/toolbox.js';
import { startSandbox } from '../../../test/support/workspace.js';
import { extractPdfText, streamPdfText } from './pdf.js';
import { readFileTool } from './read.js';

let bench, workspace;
beforeAll(async () => {
  bench = await startSandbox();
  workspace = await bench.newWorkspace();
});
afterAll(cleanUp);

/** Has no table of offsets, which readers rebuild. */
function buildPdf(pages) {
  const objects = [
    '<</Type/Catalog/Pages 2 0 R>>',
    `<</Type/Pages/Count ${pages.length}/Kids[${pages.map((_, n) => `${4 + 2 * n} 0 R`).join(' ')}]>>`,
    '<</Type/Font/Subtype/Type1/BaseFont/Courier/Encoding/WinAnsiEncoding>>',
    ...pages.flatMap((lines, n) => {
      const text = `BT /F 10 Tf 12 TL 20 780 Td ${lines.map((line) => `(${line}) '`).join(' ')} ET`;
      return [
        `<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources<</Font<</F 3 0 R>>>>/Contents ${5 + 2 * n} 0 R>>`,
        `<</Length ${text.length}>>\nstream\n${text}\nendstream`,
      ];
    }),
  ];
  const body = objects.map((object, n) => `${n + 1} 0 obj\n${object}\nendobj\n`).join('');
  return Buffer.from(`%PDF-1.4\n${body}trailer\n<</Root 1 0 R>>\n%%EOF\n`, 'latin1');
}

async function read(content, input = {}, run = (command) => bench.sandbox.run(command)) {
  const path = '-v $(x)';
  writeFileSync(join(workspace.root, path), content);
  const tool = readFileTool.create({ workspace, run, commandSeconds: 60 });
  return (await tool.run({ path, ...input }, { signal: new AbortController().signal })).output;
}

test('gives all the text of a long PDF, by offset and limit', async () => {
  const pages = Array.from({ length: 12 }, (_, page) =>
    Array.from({ length: 50 }, (__, line) => `page ${page} line ${line} ${'é'.repeat(30)}`),
  );
  const pdf = buildPdf(pages);
  let text = '';
  for (let offset = 1, calls = 0; offset && calls < 10; calls++) {
    const [part, next] = (await read(pdf, { offset })).split('[More follows. Read on with offset ');
    text += part;
    offset = Number.parseInt(next);
  }
  expect(text.trimEnd().split('\n')).toEqual(pages.flat());
  expect(await read(pdf, { offset: 52, limit: 1 })).toMatch(/^page 1 line 1 é+\n.*offset 53\.\]$/);
  expect(await read(pdf, { offset: 999 })).toMatch(/no text from line 999/);
});

test('says what to do about a scan, a damaged file and a missing program', async () => {
  expect(await read(buildPdf([[]]))).toMatch(/may be a scan/);
  await expect(read('%PDF-1.4\nno')).rejects.toThrow(/damaged/);
  await expect(read(buildPdf([[]]), {}, withoutPrograms(bench))).rejects.toThrow(/poppler-utils/);
});

test('with no shell, as on Windows, the window of text is the same', async () => {
  const page = Array.from({ length: 50 }, (_, line) => `line ${line} ${'é'.repeat(30)}`);
  writeFileSync(join(workspace.root, 'a.pdf'), buildPdf(Array.from({ length: 8 }, () => page)));
  const { run, open } = bench.sandbox;
  const context = {
    workspace,
    run,
    open,
    commandSeconds: 60,
    signal: new AbortController().signal,
  };
  for (const first of [3, 390]) {
    const { output } = await extractPdfText(context, 'a.pdf', first);
    expect(await streamPdfText(context, 'a.pdf', first)).toEqual({ exitCode: 0, output });
  }
});
