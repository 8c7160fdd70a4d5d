import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { cleanUp } from '../../test/support/basics.js';
import { openToolbox } from '../../test/support/toolbox.js';
import { startSandbox } from '../../test/support/workspace.js';
import { BUILT_IN_FACTS, isBuiltIn } from './registry.js';

const EVERYTHING = {
  network: { allow: ['a.test'] },
  searchUrl: 'http://b.test',
  transcribe: () => Promise.resolve(''),
};

let bench, tools, use, sh;
beforeAll(async () => (bench = await startSandbox()));
beforeEach(async () => ({ tools, use, sh } = await openToolbox(bench, EVERYTHING)));
afterAll(cleanUp);

test('every tool has its facts before there is a job, and its name is reserved', () => {
  expect(BUILT_IN_FACTS).toMatchObject(
    tools.map(({ name, kind, asks, readOnly }) => ({ name, kind, asks, readOnly })),
  );
  const others = ['recall', 'find_tools', 'skill', 'delegate', 'submit_result', 'mcp_a'];
  expect(
    [...tools.map(({ name }) => name), ...others, 'mine'].filter((name) => !isBuiltIn(name)),
  ).toEqual(['mine']);
});

test('the tools that ask are those that CSAgent confirms', () => {
  expect(tools.filter(({ asks }) => asks).map(({ name }) => name)).toEqual([
    'write_file',
    'edit_file',
    'move_file',
    'delete_file',
    'unzip',
    'save_attachment',
    'git_commit',
  ]);
});

test('a subject is one of the arguments, and survives any input', () => {
  const withArguments = tools.filter(
    ({ name, parameters }) => name !== 'random' && Object.keys(parameters.properties).length > 0,
  );
  for (const { parameters, subject } of withArguments) {
    const names = Object.keys(parameters.properties);
    expect(names).toContain(subject(Object.fromEntries(names.map((name) => [name, name]))));
    expect(subject(Object.fromEntries(names.map((name) => [name, { a: 1 }])))).toBeUndefined();
  }
});

test('the subject is the argument that a person would want to see', () => {
  const names = ['cmd', 'path', 'pattern', 'query', 'source', 'output', 'message', 'url'];
  const input = Object.fromEntries(names.map((name) => [name, name]));
  expect(Object.fromEntries(tools.map((tool) => [tool.name, tool.subject(input)]))).toMatchObject({
    sh: 'cmd',
    edit_file: 'path',
    search_files: 'pattern',
    read_json: 'path',
    parse_output: 'query',
    move_file: 'source',
    git_commit: 'message',
    http_request: 'url',
  });
});

const edits = (old_string) => [{ old_string, new_string: 'xyz' }];

test.each([
  ['read_file', { path: '/workspace/d/f' }, { path: 'd/f', bytes: 4 }],
  ['write_file', { path: './g', content: 'é' }, { path: 'g', bytes: 2 }],
  ['edit_file', { path: 'd/f', edits: edits('a') }, { path: 'd/f', count: 1, bytes: 6 }],
  ['edit_file', { path: 'd/f', edits: edits('q') }, { path: 'd/f' }],
  [
    'list_dir',
    { recursive: true },
    {
      path: '.',
      truncated: false,
      entries: [
        { path: 'd', type: 'folder' },
        { path: 'd/f', type: 'file', size: 4 },
        { path: 'l', type: 'link' },
      ],
    },
  ],
  ['search_files', { pattern: 'a', path: 'l' }, { path: 'd', count: 1, truncated: false }],
  ['search_files', { pattern: 'q' }, { path: '.', count: 0, truncated: false }],
  ['copy_file', { source: 'd/f', destination: 'g' }, { path: 'g', bytes: 4 }],
  ['delete_file', { path: 'l/f' }, { path: 'd/f' }],
  ['sh', { cmd: 'true' }, { exit_code: 0, bytes: 0 }],
  ['read_file', { path: 'gone' }, { fault: 'not_found', path: 'gone' }],
  ['move_file', { source: 'd', destination: '../e' }, { fault: 'outside_workspace', path: '../e' }],
  ['write_file', { path: 'g' }, { fault: 'bad_arguments' }],
  ['edit_file', { path: 'd/f', op: 'delete_line' }, { fault: 'bad_arguments', path: 'd/f' }],
])('%s with %j has the details %j', async (name, input, details) => {
  await sh('mkdir d; echo abc > d/f; ln -s d l');
  expect((await use(name, input)).details).toEqual(details);
});

test.each([
  ['sh', { cmd: 'seq 100000' }, { cmd: 'seq 100' }],
  ['read_file', { path: 'long', limit: 2 }, { path: 'long', offset: 19_999 }],
  ['read_file', { path: 'wide' }, { path: 'wide', offset: 2 }],
  ['read_json', { path: 'wide' }, { path: 'wide', query: '[0]' }],
  ['parse_output', { output: `"${'x'.repeat(40_000)}"` }, { output: '1' }],
])('%s says in its details when it shows only a part (%#)', async (name, part, whole) => {
  await sh('seq 20000 > long; echo "[$(seq -s, 20000)]" > wide');
  expect((await use(name, part)).details.truncated).toBe(true);
  expect((await use(name, whole)).details?.truncated).toBeUndefined();
});
