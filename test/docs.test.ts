import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import Slugger from 'github-slugger';
import { marked, type Token } from 'marked';
import { PROJECT } from './support/basics.js';

const read = (file: string): string => readFileSync(join(PROJECT, file), 'utf8');
const exists = (file: string): boolean => existsSync(join(PROJECT, file));

function filesIn(folders: string[], names: RegExp): string[] {
  return folders
    .flatMap((folder) =>
      readdirSync(join(PROJECT, folder), { recursive: true, encoding: 'utf8' }).map((name) =>
        join(folder, name),
      ),
    )
    .filter((file) => names.test(file));
}

function readTokens(page: string): Token[] {
  const tokens: Token[] = [];
  void marked.walkTokens(marked.lexer(read(page)), (token) => void tokens.push(token));
  return tokens;
}

/** A page's links to files of the project, each as its path from the root and its anchor. */
function readLinks(page: string): { file: string; anchor?: string }[] {
  return readTokens(page)
    .flatMap((token) => (token.type === 'link' || token.type === 'image' ? [token.href] : []))
    .filter((href) => !URL.canParse(href))
    .map((href) => {
      const [path, anchor] = href.split('#');
      return { file: path ? join(dirname(page), path) : page, anchor };
    });
}

/** The anchors that GitHub gives to a page's headings. */
function readAnchors(page: string): string[] {
  const slugger = new Slugger();
  return readTokens(page).flatMap((token) =>
    token.type === 'heading' ? slugger.slug(token.text) : [],
  );
}

test.each(['README.md', ...filesIn(['docs', 'examples'], /\.md$/)])(
  'the links of %s resolve',
  (page) => {
    const broken = readLinks(page).filter(
      ({ file, anchor }) => !exists(file) || (anchor && !readAnchors(file).includes(anchor)),
    );
    expect(broken).toEqual([]);
  },
);

test('the README leads to every page', () => {
  const linked = new Set(readLinks('README.md').map(({ file }) => file));
  expect(filesIn(['docs'], /\.md$/).filter((page) => !linked.has(page))).toEqual([]);
});

test('every page that the source names exists', () => {
  const sources = filesIn(
    ['apps', 'bench', 'bin', 'deploy', 'examples', 'libs', 'scripts'],
    /(?<!\.test)\.(ts|js|lua|ya?ml)$/,
  );
  const named = [...sources, 'Dockerfile', 'docker-compose.yml'].flatMap((source) =>
    (read(source).match(/\bdocs\/[\w-]+\.md/g) ?? []).map((page) => ({ source, page })),
  );
  expect(named.map(({ page }) => page)).toContain('docs/local.md');
  expect(named.filter(({ page }) => !exists(page))).toEqual([]);
});
