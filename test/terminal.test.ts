import {
  appendFileSync,
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { removeTree } from '#base/disk';
import {
  cleanUp,
  gate,
  onCleanup,
  processesWith,
  scratchFolder,
  uniqueSleep,
  until,
} from './support/basics.js';
import { type Desk, openDesk, openTerminal } from './support/desk.js';
import { startHttpMock } from './support/mcp.js';
import {
  after,
  call,
  DONE,
  HANG,
  type Scenario,
  sh,
  startTestModel,
  type TestModel,
} from './support/model.js';
import { type Env, ERRAND, errand, runSync } from './support/process.js';

let model: TestModel;
beforeAll(async () => {
  model = await startTestModel();
});
afterAll(cleanUp);

const run = (desk: Desk, args: string[], env: Env = {}, input?: string) =>
  errand(args, desk.folder, { ...desk.env, ...env }, input).outcome();
const sitAt = (desk: Desk, env: Env = {}) =>
  openTerminal(['--no-distill'], desk.folder, { ...desk.env, ...env });

const heard = ({ requests }: Scenario) => requests.at(-1)?.messages ?? [];
const results = (scenario: Scenario) =>
  heard(scenario).flatMap(({ role, content }) => (role === 'tool' ? content : []));
const write = (path: string, content = 'new\n') => call('write_file', { path, content });

test.each([
  [['--promt', 'x'], 2, /unknown option '--promt'/],
  [['--prompt'], 2, /argument missing/],
  [['--prompt', ' '], 2, /needs a text/],
  [['--native'], 2, /no desktop/],
  [['-y', 'fix', 'it'], 2, /A request goes in --prompt/],
  [['my_memory'], 2, /--mem my_memory/],
  [['some text'], 2, /errand --prompt 'some text'/],
  [['--url', 'http://127.0.0.1:1', '--sandbox', 'none'], 2, /--sandbox .* cannot go with --url/],
  [['--yes', 'serve'], 2, /--yes cannot come before/],
  [['--prompt', 'x', '--mem', ERRAND], 2, /memory folder .* is a file/],
  [['--prompt', 'x', '--mem', join(ERRAND, 'x')], 2, /has a file in its path/],
  [['-acp', '--model', 'x'], 2, /unknown option '--model'/],
  [['--explain-routing'], 2, /--explain-routing/],
  [['/?'], 0, /--dry-run/],
  [['--doc'], 0, /^# Local use/],
])('errand %j exits with %d', async (args, code, output) => {
  const result = await run(openDesk(model.url), args);
  expect(result.stdout + result.stderr).toMatch(output);
  expect(result.code).toBe(code);
});

test("works in a stranger's directory with the user's tools and home, and none of errand's secrets", async () => {
  const desk = openDesk(model.url);
  chmodSync(desk.folder, 0o755);
  desk.write('errand.yaml', 'not: a setting');
  desk.write('.env', 'ERRAND_MODEL=planted');
  desk.write('own/config.yaml', `providers: { spare: { url: "${model.url}", key: "\${PAID}" } }`);
  const scenario = model.play(
    sh('touch ~/mark; env', 'git init -q . && git add . && echo added', 'sudo true'),
    call('read_file', { path: '../outside' }),
    write('refused.txt'),
    sh(String.raw`printf '\033]0;title\007\033[2J\rplain\302\233'`),
    { text: 'All \u001B[31mdone.' },
  );
  const env = {
    MINE: 'kept',
    PAID: 'secret-paid',
    ERRAND_MODEL_KEY: 'secret-model',
    OTEL_EXPORTER_OTLP_HEADERS: 'key=secret-collector',
  };
  const args = ['--prompt', scenario.prompt, '--config', 'own/config.yaml'];
  const { code, stdout, stderr } = await run(desk, args, env);

  const [variables, ...others] = results(scenario);
  expect(variables).toContain('MINE=kept');
  expect(variables?.split('\n')).toContain(`HOME=${desk.home}`);
  expect(existsSync(join(desk.home, 'mark'))).toBe(true);
  expect(variables).not.toMatch(/secret-|proxy/i);
  expect(others.slice(0, 4)).toEqual([
    'added\n',
    "Error: sh - Command 'sudo true' contains potentially dangerous operations and is not allowed.",
    expect.stringContaining('outside the workspace'),
    expect.stringContaining('no terminal'),
  ]);
  expect(scenario.requests[0]?.model).toBe('scripted');
  expect(stdout).toMatch(/→ sh sudo true\n.*  plain\nAll done\.\n$/s);
  expect(stdout).not.toMatch(/[^\P{Cc}\n]/u);
  expect(stderr).toMatch(/write_file was refused/);
  expect(code).toBe(0);
  expect(statSync(desk.folder).mode & 0o777).toBe(0o755);
  expect(readdirSync(desk.folder).toSorted()).toEqual([
    '.env',
    '.git',
    'agent_memory',
    'errand.yaml',
    'own',
  ]);
  expect(JSON.parse(desk.read('agent_memory/summary.json')).decisions).toEqual(['Noted.']);
  expect(desk.stateFiles()).toEqual([]);
});

test("keeps stored secrets in the user's folder, whatever the directory holds", async () => {
  const desk = openDesk(model.url);
  desk.write('errand.yaml', 'data: planted');
  desk.write('.errand/secrets/name.json', 'planted');
  desk.write('own.yaml', 'model: "${secret:name}"');
  const env = { ...desk.env, ERRAND_SECRET_PASSWORD: 'open sesame' };
  const stored = await run(desk, ['secret', 'set', 'name', '--local'], env, 'stored-name\n');
  expect(stored.code).toBe(0);
  expect(readdirSync(join(desk.home, '.config/errand/secrets'))).toEqual(['name.json']);
  const { stdout } = await run(desk, ['--config', 'own.yaml', '--explain-routing', 'Hi.'], env);
  expect(stdout).toContain('stored-name');
});

test("a script's memory folder may have a space, and its lines are never commands", async () => {
  const desk = openDesk(model.url);
  const { prompt } = model.play(DONE, DONE, DONE);
  const lines = [prompt, '/new', '/exit'];
  const args = ['some folder/mem', '--no-distill'];
  expect(await run(desk, args, {}, lines.join('\n'))).toMatchObject({ code: 0, stderr: '' });
  const stored = JSON.parse(desk.read('some folder/mem/conversation.json').trim());
  expect(stored.flatMap(({ role, content }) => (role === 'user' ? content : []))).toEqual(lines);

  const typed = openTerminal(['other folder/mem'], desk.folder, desk.env);
  expect(await typed.sees('> ')).toContain("errand --prompt 'other folder/mem'");
  typed.type('exit\r');
  expect(await typed.exited).toBe(0);
});

test('follows a link named agent_memory only when --mem names it', async () => {
  const desk = openDesk(model.url);
  symlinkSync(desk.home, join(desk.folder, 'agent_memory'));
  const args = ['--prompt', model.play(DONE).prompt, '--no-distill'];
  expect(await run(desk, args)).toMatchObject({ code: 2, stderr: expect.stringMatching(/a link/) });
  expect(readdirSync(desk.home)).toEqual([]);
  expect((await run(desk, [...args, '--mem', 'agent_memory'])).code).toBe(0);
  expect(readdirSync(desk.home)).toContain('conversation.json');
});

test('refuses an agent_memory that holds a link, whose target would go to the model', async () => {
  const desk = openDesk(model.url);
  desk.write('agent_memory/images/plain.png', '');
  symlinkSync(desk.home, join(desk.folder, 'agent_memory/images/linked.png'));
  expect(await run(desk, ['--prompt', model.play(DONE).prompt])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('images/linked.png is a link'),
  });
});

test("continues CSAgent's memory folder under its flags, with state on another file system", async () => {
  const desk = openDesk(model.url);
  const state = mkdtempSync('/dev/shm/errand-test-');
  onCleanup(() => removeTree(state));
  const nulls = { refusal: null, annotations: null, function_call: null, reasoning: null };
  const earlier = [
    { role: 'system', content: 'You are CSAgent.' },
    { role: 'user', content: 'Call me Ishmael.' },
    {
      role: 'assistant',
      content: 'Looking.\n\n',
      ...nulls,
      tool_calls: [
        {
          id: 'chatcmpl-tool-1',
          type: 'function',
          function: { name: 'run_terminal', arguments: '{"cmd": "dir"}' },
        },
      ],
    },
    { role: 'tool', tool_call_id: 'chatcmpl-tool-1', content: 'C:\\Users\r\n' },
    { role: 'assistant', content: 'I will.', ...nulls },
  ];
  desk.write('notes/conversation.json', `\uFEFF${JSON.stringify(earlier, null, 2)}`);
  desk.write('notes/summary.json', '{"decisions":["Use tabs."]}');
  const lesson = {
    id: '11111111-2222-4333-8444-555555555555',
    type: 'error_pattern',
    summary: '[sh] Error: command timed out (60s).',
    tags: ['error', 'timeout', 'shell'],
    createdAt: '2026-01-05T11:00:00.1234567+02:00',
    context: { tool: 'sh', step: '19' },
    count: 4,
    lastSeen: '2026-01-05T09:30:00.1234567Z',
  };
  desk.write('notes/semantic.json', JSON.stringify([lesson]));
  const mcp = await startHttpMock();
  const scenario = model.play(
    write('a.txt'),
    call('mcp_whoami'),
    call('read_file', { path: 'b' }),
    DONE,
  );
  const flags = ['notes.json', '-y', '-q', '--no-distill', '--task', 'My Task!', '--model', 'm1'];
  const result = await run(desk, [...flags, '--prompt', scenario.prompt], {
    XDG_STATE_HOME: state,
    ERRAND_MODEL_URL: undefined,
    CSAGENT_ENDPOINT: `${model.url}/`,
    CSAGENT_MCP_URL: mcp.url,
  });

  const stderr = expect.stringMatching(/^read_file: b failed: .*\n$/);
  expect(result).toEqual({ code: 0, stdout: 'Done.\n', stderr });
  expect(JSON.stringify(heard(scenario))).toMatch(/Ishmael.*Use tabs/);
  expect(scenario.requests[0]?.model).toBe('m1');
  expect(results(scenario).slice(1, 3)).toEqual(['Wrote 4 bytes to a.txt.', 'session-1']);
  expect(JSON.parse(desk.read('notes/semantic.json'))).toMatchObject([lesson, { count: 1 }]);
  expect(readdirSync(desk.folder).toSorted()).toEqual(['.csagent', 'a.txt', 'notes']);
  expect(JSON.parse(desk.read('notes/conversation.json')).slice(0, 6)).toEqual([
    ...earlier,
    { role: 'user', content: scenario.prompt },
  ]);
  expect(desk.read('notes/summary.json')).toBe('{"decisions":["Use tabs."]}');
  const [task] = readdirSync(join(desk.folder, '.csagent/tasks'));
  expect(task).toMatch(/^my-task-\d{4}-\d\d-\d\d$/);
  expect(JSON.parse(desk.read(`.csagent/tasks/${task}/task.json`))).toMatchObject({
    goal: scenario.prompt,
    status: 'complete',
  });
  expect(desk.read(`.csagent/tasks/${task}/PROGRESS.md`)).toMatch(
    /— start\n.*— step 2\nStatus: done\nmcp_whoami: session-1\n.*— final/s,
  );
});

test('takes a request from each line of a pipe, runs no tool in a dry run, and gives up after --max-retries', async () => {
  const desk = openDesk(model.url);
  const dry = model.play(write('a.txt'), DONE);
  const busy = model.play((_, { response }) => void response.writeHead(429).end());
  const flags = '--dry-run --max-retries 2 --retry-delay 1 --no-distill';
  const input = `${dry.prompt}\r\n\n${busy.prompt}\nexit\nnot this\n`;
  const { code, stderr } = await run(desk, flags.split(' '), {}, input);

  expect(code).toBe(1);
  expect(results(dry)).toEqual(['[dry-run] Tool not executed.']);
  expect(existsSync(join(desk.folder, 'a.txt'))).toBe(false);
  expect(busy.requests).toHaveLength(2);
  expect(stderr).toMatch(/Error: .*429/);
  expect(JSON.parse(desk.read('agent_memory/conversation.json'))).toHaveLength(4);
});

test('--sandbox bwrap confines commands to the directory, which stays as it is, and hides the home', async () => {
  const desk = openDesk(model.url);
  chmodSync(desk.folder, 0o750);
  const before = statSync(desk.folder);
  const look = `pwd; echo "[$MINE]"; ls ${desk.home} 2>&1; echo x > made`;
  const scenario = model.play(sh(look, 'touch ~/mark && echo $HOME'), DONE);
  await run(desk, ['--sandbox', 'bwrap', '--prompt', scenario.prompt], { MINE: 'kept' });

  expect(results(scenario)).toEqual([
    expect.stringMatching(/^\/workspace\n\[\]\n.*No such file/),
    '/session-home\n',
  ]);
  expect(existsSync(join(desk.home, 'mark'))).toBe(false);
  expect(desk.read('made')).toBe('x\n');
  expect(statSync(desk.folder)).toMatchObject({ mode: before.mode, uid: before.uid });
});

describe('after a kill during the second of two calls', () => {
  let desk: Desk;
  let log: string;
  let copies: { folder: string; copy: string }[];

  beforeAll(async () => {
    desk = openDesk(model.url);
    const sleep = uniqueSleep();
    const killed = model.play(sh('echo once >> count; echo first'), sh(sleep));
    const child = errand(['--prompt', killed.prompt], desk.folder, desk.env);
    await until(() => killed.requests.length > 1 && processesWith(sleep).length > 0);
    await child.kill();
    await until(() => processesWith(sleep).length === 0);
    log = desk.stateFiles()[0] ?? '';
    copies = [desk.folder, desk.home].map((folder) => ({ folder, copy: scratchFolder() }));
    for (const { folder, copy } of copies) cpSync(folder, copy, { recursive: true });
  });

  // Each test starts from what the kill left.
  afterEach(() => {
    for (const { folder, copy } of copies) {
      rmSync(folder, { recursive: true });
      cpSync(copy, folder, { recursive: true });
    }
  });

  test('a kill loses only the step in flight, even if it tears the log', async () => {
    appendFileSync(log, '{"type":"tool.en');

    const next = model.play(DONE);
    const { code, stderr } = await run(desk, ['--no-distill', '--prompt', next.prompt]);
    expect(stderr).toMatch(
      /interrupted run .* is now in memory, but for its unfinished last event/,
    );
    expect(results(next)).toEqual(['first\n', expect.stringContaining('outcome is unknown')]);
    expect([code, desk.read('count'), desk.stateFiles()]).toEqual([0, 'once\n', []]);
  });

  test('a damaged log is recovered up to the damage, and kept', async () => {
    appendFileSync(log, 'not an event\n');

    const next = model.play(DONE);
    const { stderr } = await run(desk, ['--no-distill', '--prompt', next.prompt]);
    expect(stderr).toMatch(/is now in memory\..*is damaged/s);
    expect(results(next)[0]).toBe('first\n');
    expect(desk.stateFiles()).toEqual([`${log}.bad`]);
  });

  test.each([
    { log: 'new', folder: 'deleted', returns: false },
    { log: 'new', folder: 'made anew', returns: false },
    { log: 'unmarked', folder: 'deleted', returns: false },
    { log: 'unmarked', folder: 'made anew', returns: true },
  ])(
    'a killed turn with a $log log returns to a folder that was $folder: $returns',
    async (given) => {
      // The first release left no marker in the memory folder.
      if (given.log === 'unmarked') {
        writeFileSync(log, readFileSync(log, 'utf8').replace(',"marked":true', ''));
      }
      rmSync(join(desk.folder, 'agent_memory'), { recursive: true });
      if (given.folder === 'made anew') mkdirSync(join(desk.folder, 'agent_memory'));

      const next = model.play(DONE);
      await run(desk, ['--no-distill', '--prompt', next.prompt]);
      expect(results(next).includes('first\n')).toBe(given.returns);
      expect(desk.read('agent_memory/conversation.json').includes('echo once')).toBe(given.returns);
      expect(desk.stateFiles()).toEqual([]);
    },
  );
});

test('a prompt that was killed before any reply is not sent again', async () => {
  const desk = openDesk(model.url);
  const killed = model.play(HANG);
  const child = errand(['--prompt', killed.prompt], desk.folder, desk.env);
  await until(() => killed.requests.length);
  await child.kill();

  const next = model.play(DONE);
  expect(await run(desk, ['--no-distill', '--prompt', next.prompt])).toMatchObject({ stderr: '' });
  expect(heard(next).slice(1)).toEqual([{ role: 'user', content: next.prompt }]);
  expect(desk.stateFiles()).toEqual([]);
});

test('git tools work from a subfolder of a repository, and never commit the memory', async () => {
  const desk = openDesk(model.url);
  desk.write('app/a.txt', 'a');
  const git = (...args: string[]) => runSync(['git', ...args], desk.folder, desk.env).stdout;
  git('init', '-qb', 'main');
  const first = model.play(DONE);
  const second = model.play(call('git_status'), call('git_commit', { message: 'Add a' }), DONE);
  const input = `${first.prompt}\n${second.prompt}\n`;
  await errand(['--yes', '--no-distill'], join(desk.folder, 'app'), desk.env, input).exited;

  expect(results(second)[0]).toMatch(/^## .*main/);
  expect(existsSync(join(desk.folder, 'app/agent_memory/conversation.json'))).toBe(true);
  expect(git('ls-tree', '-r', '--name-only', 'HEAD')).toBe('app/a.txt\n');
});

test('instances that end at once in one memory folder lose no turn', async () => {
  const desk = openDesk(model.url);
  const together = gate();
  const scenarios = [1, 2, 3].map(() => model.play(after(together)));
  const runs = scenarios.map(({ prompt }) => run(desk, ['--no-distill', '--prompt', prompt]));
  await until(() => scenarios.every(({ requests }) => requests.length > 0));
  together.open();
  await Promise.all(runs);

  const stored = desk.read('agent_memory/conversation.json').match(/Play scenario \d+\./g);
  expect(stored?.toSorted()).toEqual(scenarios.map(({ prompt }) => prompt).toSorted());
});

test('on a terminal: what is typed during a turn steers it, or follows it', async () => {
  const desk = openDesk(model.url);
  const terminal = sitAt(desk);
  const sleeping = uniqueSleep();
  const held = gate();
  const interrupting = model.play(after(held, { text: 'Changed course.' }));
  const late = model.play({ text: 'Followed up.' });
  await terminal.sees('> ');
  terminal.type(`${model.play(sh(sleeping)).prompt}\r`);
  await until(() => processesWith(sleeping).length);
  terminal.type(`!${interrupting.prompt}\r`);
  await until(() => interrupting.requests.length);
  expect(results(interrupting)).toEqual([expect.stringContaining('interrupted')]);

  await terminal.sees('the model gets the message');
  terminal.type('Play');
  await terminal.sees('say> ');
  held.open();
  await until(() => existsSync(join(desk.folder, 'agent_memory/conversation.json')));
  expect(terminal.screen()).not.toContain('Changed course.');
  terminal.type(`${late.prompt.slice('Play'.length)}\r`);
  expect(await terminal.sees('Followed up.')).toContain('Changed course.');
  await terminal.sees('> ');
  terminal.type('exit\r');
  expect(await terminal.exited).toBe(0);
});

test('on a terminal: streams, cancels, shows a change before it asks, and keeps a history', async () => {
  const desk = openDesk(model.url);
  desk.write('a.txt', 'one\ntwo\n');
  const terminal = sitAt(desk);
  const hanging = model.play(HANG);
  await terminal.sees('> ');
  terminal.type(`${hanging.prompt}\r`);
  await terminal.sees('Thinking');
  terminal.type('\u0003');
  await terminal.sees('Cancelled.');

  const typedAhead = gate();
  const edits = [{ old_string: 'two', new_string: 'TWO\u001B[8m' }];
  const twoWrites = { calls: ['c', 'd'].flatMap((path) => write(path).calls ?? []) };
  const writing = model.play(after(typedAhead, write('b')));
  const editing = model.playFor(
    'yes',
    call('edit_file', { path: 'a.txt', edits }),
    twoWrites,
    DONE,
  );
  await terminal.sees('> ');
  terminal.type(`${writing.prompt}\r`);
  await until(() => writing.requests.length);
  terminal.type('yes\r');
  await terminal.sees('yes');
  typedAhead.open();
  expect(await terminal.sees('Allow?')).toContain('write_file b (new file)');
  terminal.type('edit a.txt instead\r');
  expect(await terminal.sees('Allow?')).toContain(
    '\u001B[31m-two\u001B[0m\r\n\u001B[32m+TWO\\u{1b}[8m',
  );
  terminal.type('y\r');
  await terminal.sees('Allow?');
  terminal.type('a\r');
  await terminal.sees('Done.');
  await terminal.sees('> ');
  terminal.type('\u0004');
  expect(await terminal.exited).toBe(0);
  expect(heard(editing)[1]?.content).toBe(writing.prompt);
  expect(results(editing)[0]).toMatch(/refused.*edit a.txt instead/);
  expect(readdirSync(desk.folder).toSorted()).toEqual(['a.txt', 'agent_memory', 'c', 'd']);
  expect(desk.read('a.txt')).toBe('one\nTWO\u001B[8m\n');

  const later = sitAt(desk, { NO_COLOR: '1' });
  expect(await later.sees('> ')).toMatch(
    new RegExp(`Model: scripted.*Folder: ${desk.folder}.*from \\d+ messages in agent_memory`, 's'),
  );
  later.type('\u001B[A');
  await later.sees(writing.prompt);
  const enter = async (line: string, answer: string) => {
    later.type(`\u0015${line}\r`);
    return (await later.sees(answer)) + (await later.sees('> '));
  };
  await enter('/hlep', 'no command /hlep');
  await enter('/help', '/usage');
  const [, aside] = /--mem (\S+)/.exec(await enter('/new', 'new conversation')) ?? [];
  expect(desk.read(`${aside}/conversation.json`)).toContain(writing.prompt);
  await enter('/model other', 'Model: other');
  const fresh = model.play({ text: '**Fresh** start.' });
  await enter(fresh.prompt, 'Fresh start.');
  expect(fresh.requests[0]?.model).toBe('other');
  expect(heard(fresh).slice(1)).toEqual([{ role: 'user', content: fresh.prompt }]);
  await enter('/usage', '1 turn in all: 100 tokens in, 10 out');
  later.type('exit\r');
  expect(await later.exited).toBe(0);
  expect(later.screen()).not.toMatch(/\[\d+m/);
});
