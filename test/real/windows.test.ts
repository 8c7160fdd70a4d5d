// errand on Windows' own build of Node, under Wine. It needs wine, a WINEPREFIX that is set to
// Windows 10, and in ERRAND_TEST_WINDOWS_PROGRAMS a folder with node.exe and rg.exe.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { cleanUp, onCleanup, PROJECT, scratchFolder, until } from '../support/basics.js';
import { ERRAND, Process } from '../support/process.js';
import { countReplies, startScriptedModel } from '../support/scripted-model.js';
import { SECRET, Stack } from '../support/stack.js';
import { MINUTES } from './serve.js';

const { WINEPREFIX, ERRAND_TEST_WINDOWS_PROGRAMS: PROGRAMS = '' } = process.env;
const LIMIT = 4 * MINUTES;

const onDrive = (path) => `Z:${path.replaceAll('/', '\\')}`;
const fixture = (name) => onDrive(join(PROJECT, 'test/real/windows', name));
const CLI = onDrive(ERRAND);

afterAll(cleanUp);

/** A user's machine, whose model makes these calls one by one and keeps what each gave. */
async function openMachine(calls, files = {}) {
  if (!WINEPREFIX || !PROGRAMS) throw new Error('Set WINEPREFIX and ERRAND_TEST_WINDOWS_PROGRAMS.');
  const home = scratchFolder();
  const folder = join(home, 'My App');
  for (const [path, content] of Object.entries({ 'My App/notes.txt': 'old\r\n', ...files })) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), content);
  }
  const seen = { messages: [] };
  const model = await startScriptedModel((request) => {
    if (!request.raw.body.tools) return { text: '{}' };
    seen.messages = request.messages;
    const [name, input] = calls[countReplies(request)] ?? [];
    return name ? { calls: [{ name, arguments: input }] } : { text: 'All done.' };
  });
  onCleanup(() => model.close());
  const env = {
    WINEPREFIX,
    WINEDEBUG: '-all',
    WINEPATH: onDrive(PROGRAMS),
    LANG: 'C.UTF-8',
    NODE_OPTIONS: `--no-deprecation --require ${fixture('without-keep-alive.cjs')}`,
    XDG_CONFIG_HOME: onDrive(join(home, 'config')),
    XDG_STATE_HOME: onDrive(join(home, 'state')),
    ERRAND_MODEL_URL: model.url,
    ERRAND_MODEL: 'scripted',
  };
  /** Node under Wine cannot write to a pipe of Linux, so its output goes to a file. */
  function node(args, more = {}) {
    const log = join(scratchFolder(), 'log');
    writeFileSync(log, '');
    const command = ['sh', '-c', 'exec wine node.exe "$@" >"$0" 2>&1', log, ...args];
    const { exited } = new Process(command, folder, { ...env, ...more });
    const output = () => readFileSync(log, 'utf8');
    return { output, ended: exited.then((code) => ({ code, output: output() })) };
  }
  const results = () =>
    seen.messages.filter(({ role }) => role === 'tool').map((one) => one.content);
  return { home, folder, node, seen, results };
}

const sh = (cmd, more) => ['sh', { cmd, ...more }];
const write = (path) => ['write_file', { path, content: 'héllo\n' }];

async function expectResults(trials, files) {
  const machine = await openMachine(
    trials.map(([call]) => call),
    files,
  );
  const ended = await machine.node([CLI, '--prompt', 'Go.', '--yes']).ended;
  expect(ended).toMatchObject({ code: 0, output: expect.stringContaining('All done.') });
  expect(machine.results()).toEqual(trials.map(([, pattern]) => expect.stringMatching(pattern)));
  return machine;
}

test(
  'file tools take Windows paths, stay in the folder, and the conversation is kept',
  async () => {
    const { home, folder, node, seen } = await expectResults(
      [
        [write('src\\Deep\\a.txt'), /src\/Deep\/a\.txt/],
        [['read_file', { path: 'SRC/deep\\A.TXT' }], /héllo/],
        [
          [
            'edit_file',
            { path: '.\\notes.txt', edits: [{ old_string: 'old', new_string: 'new' }] },
          ],
          /^(?!Error)/,
        ],
        [['move_file', { source: 'src\\Deep', destination: 'src\\moved' }], /^(?!Error)/],
        [['list_dir', { path: 'src\\', recursive: true }], /src\/moved\/a\.txt/],
        [['search_files', { pattern: 'héllo', glob: 'moved\\*.txt' }], /src\/moved\/a\.txt:1/],
        [['read_file', { path: 'm.eml' }], /Subject: Lunch/],
        [write('..\\out.txt'), /outside the workspace/],
        [write('src\\..\\..\\out.txt'), /outside the workspace/],
        [write('C:\\out.txt'), /outside the workspace/],
        [write('notes.txt:hidden'), /stream/],
        [write('nul.txt'), /device/],
      ],
      { 'My App/m.eml': 'Subject: Lunch\r\nFrom: a@example.org\r\n\r\nAt noon.' },
    );
    expect(readFileSync(join(folder, 'notes.txt'), 'utf8')).toBe('new\r\n');
    expect(readdirSync(home).toSorted()).toEqual(['My App', 'state']);
    expect(seen.messages[0].content).toContain('The system is Windows');

    await node([CLI, '--prompt', 'Again.', '--yes']).ended;
    const prompts = seen.messages
      .filter(({ role }) => role === 'user')
      .map(({ content }) => content);
    expect(prompts).toEqual(expect.arrayContaining(['Go.', expect.stringContaining('Again.')]));
  },
  LIMIT,
);

test(
  'commands run in cmd.exe, and folder tools and MCP servers as batch files',
  async () => {
    const tools = [
      { name: 'count', description: 'Count.', enabled: true, parameters: { type: 'object' } },
    ];
    const config = { mcp: { echo: { command: '.\\server.cmd', args: ['a b', 'c&d'] } } };
    await expectResults(
      [
        [sh('echo one&& echo two'), /^one\s+two/],
        [sh('cd'), /My App/],
        [sh('echo %OS%'), /Windows_NT/],
        [sh('node -p "\'é & \' + !0"'), /é & true/],
        [sh('node -p "process.env.ERRAND_MODEL_URL"'), /undefined/],
        [sh('echo hi> "a b.txt"& type "a b.txt"'), /^hi/],
        [sh('exit 3'), /exit code 3/],
        [sh('echo a\necho b'), /only one line/],
        [sh('rd /q /s missing'), /potentially dangerous/],
        [sh('node -e "setTimeout(Date, 8000)"', { seconds: 2 }), /timed out after 2 s/],
        [['git_status', {}], /git is not installed/],
        [['count', { n: 7 }], /"n":7/],
        [['mcp_echo_args', {}], /a b\|c&d/],
      ],
      {
        'config/errand/errand.yaml': JSON.stringify(config),
        'config/errand/server.cmd': `@node ${fixture('mcp-server.js')} %*\r\n`,
        'config/errand/tools/tools.json': JSON.stringify(tools),
        'config/errand/tools/count/run.cmd': '@node -e "process.stdin.pipe(process.stdout)"\r\n',
      },
    );
  },
  LIMIT,
);

test(
  '--api answers, and --ui serves its page',
  async () => {
    const { folder, node } = await openMachine([write('a\\b.txt')]);
    const listen = (flag) => {
      const { output } = node([CLI, flag, '--port', '0', '--yes']);
      return until(() => /http:\/\/localhost:\d+/.exec(output())?.[0], 120);
    };
    const events = await (await fetch(`${await listen('--api')}/api/chat?prompt=Go`)).text();
    expect(events).toContain('All done.');
    expect(events).toContain(JSON.stringify(onDrive(join(folder, 'a/b.txt'))).slice(1, -1));
    expect(await (await fetch(await listen('--ui'))).text()).toMatch(/<!doctype html>/i);
  },
  LIMIT,
);

test(
  'the SDK drives errand -acp',
  async () => {
    const files = { 'errand.cmd': `@node ${CLI} %*\r\n` };
    const { folder, node } = await openMachine([sh('echo hi> made.txt')], files);
    const ended = await node([fixture('editor.js'), '..\\errand.cmd']).ended;
    expect(ended).toEqual({ code: 0, output: 'All done.\n' });
    expect(existsSync(join(folder, 'made.txt'))).toBe(true);
  },
  LIMIT,
);

test(
  'errand serve says where it runs, and errand run sends a file to a service there',
  async () => {
    const { node } = await openMachine([], { 'My App/docs/a.txt': 'hi' });
    const refused = await node([CLI, 'serve']).ended;
    expect(refused).toEqual({ code: 2, output: expect.stringMatching(/WSL.*container/) });

    const stack = await Stack.open();
    const { client } = await stack.serve();
    const access = { ERRAND_URL: client.url, ERRAND_API_KEY: SECRET };
    const args = ['run', 'Hello.', '--session', 'win', '--file', 'docs\\a.txt'];
    expect(await node([CLI, ...args], access).ended).toMatchObject({ code: 0 });
    expect(readFileSync(join(stack.sessionFolder('win'), 'workspace/docs/a.txt'), 'utf8')).toBe(
      'hi',
    );
  },
  LIMIT,
);
