import {
  chmodSync,
  existsSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterEach, describe, expect, test } from '@jest/globals';
import { findProgram } from '#sandbox';
import {
  cleanUp,
  listenOnLoopback,
  onCleanup,
  processesWith,
  scratchFolder,
  uniqueSleep,
  until,
} from './support/basics.js';
import { Client, collect } from './support/client.js';
import { DONE, sh, startTestModel } from './support/model.js';
import { openPage } from './support/login.js';
import { type Env, ERRAND, errand, Process } from './support/process.js';
import { startScriptedModel } from './support/scripted-model.js';

afterEach(cleanUp);

const LISTENING = /listening on (http:[^,]+),/;

const run = (args: string[], env: Env = {}, folder = scratchFolder()) =>
  errand(args, folder, env).outcome();

/** A PATH that starts with one program, made of this shell text. */
function pathWith(program: string, script: string): string {
  const folder = scratchFolder();
  chmodSync(folder, 0o755);
  writeFileSync(join(folder, program), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return `${folder}:${process.env.PATH}`;
}

/** llama.cpp is there, and the model hub has nothing. */
async function noModel(): Promise<Env> {
  const hub = createServer((_, response) => response.writeHead(404).end());
  const port = await listenOnLoopback(hub);
  onCleanup(() => hub.close());
  return { HF_ENDPOINT: `http://127.0.0.1:${port}`, PATH: pathWith('llama-server', 'exit 1') };
}

function descendantsOf(pid: number): number[] {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? [];
  return children.map(Number).flatMap((child) => [child].concat(descendantsOf(child)));
}

test.each([
  [['--version'], 0, /^\d+\.\d+\.\d+/],
  [['--help'], 0, /doctor/],
  [['serv'], 2, /unknown command/],
  [['serve', '--port', 'http'], 2, /--port: must be a whole number/],
  [['worker'], 2, /needs ERRAND_REDIS_URL/],
  [['key', 'create', 'a b'], 2, /name must be/],
  [['key', 'create', 'ci', '--admin'], 2, /--admin needs --url/],
])('errand %j exits with %d', async (args, code, output) => {
  const result = await run(args);
  expect(result.stdout + result.stderr).toMatch(output);
  expect(result.code).toBe(code);
});

describe('serve', () => {
  test('prints a curl line that works, owns its data folder, and keeps jobs and key over a restart', async () => {
    const folder = scratchFolder();
    const env = { ERRAND_PORT: '0', ERRAND_MODEL_URL: (await startTestModel()).url };
    const first = errand(['serve'], folder, env);
    const curl = await first.prints(/(curl .*)\n/);
    const { stdout } = await new Process(['sh', '-c', curl]).outcome();
    const job = JSON.parse(stdout);
    expect(job).toMatchObject({ status: 'completed', output: 'Done.' });
    expect(await run(['serve'], env, folder)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Another errand is serving'),
    });
    expect(await first.kill('SIGTERM')).toBe(0);

    const second = errand(['serve'], folder, env);
    const client = new Client(await second.prints(LISTENING), await first.prints(/Bearer (\w+)/));
    expect(await client.job(job.id)).toEqual(job);

    // The first configured key must not shut admin out, and the second must not break the file.
    const create = `"${process.execPath}" "${ERRAND}" key create`;
    const script = `${create} bob > errand.yaml && echo 'retention: 1d' >> errand.yaml && ${create} eve >> errand.yaml`;
    expect(await new Process(['sh', '-c', script], folder).outcome()).toMatchObject({ code: 0 });
    const secrets = readFileSync(join(folder, 'errand.yaml'), 'utf8').match(/errand_\w+/g) ?? [];
    const answers = await Promise.all(
      [client.secret, ...secrets].map((secret) => client.as(secret).get('/v1/me')),
    );
    expect(answers.map(({ body }) => body.name)).toEqual(['admin', 'bob', 'eve']);
  });

  test.each(['SIGINT', 'SIGKILL'] as const)(
    'takes a created key, and leaves no process after %s',
    async (signal) => {
      const folder = scratchFolder();
      const { stdout: lines } = await run(['key', 'create', 'ci']);
      writeFileSync(join(folder, 'errand.yaml'), lines);
      const model = await startTestModel();
      const server = errand(['serve'], folder, {
        ERRAND_PORT: '0',
        ERRAND_MODEL_URL: model.url,
        ERRAND_DRAIN_SECONDS: '0',
      });
      const client = new Client(
        await server.prints(LISTENING),
        /errand_\w+/.exec(lines)?.[0] ?? '',
      );
      const sleeper = uniqueSleep();
      const job = await client.submit({
        prompt: model.play(sh(`setsid ${sleeper} & echo up; wait`)).prompt,
      });
      expect(job.key).toBe('ci');
      await client.sees(job.id, 'tool.output');

      const started = descendantsOf(server.pid);
      expect(started).toEqual(expect.arrayContaining(processesWith(sleeper)));
      expect(processesWith('redis-server').filter((pid) => started.includes(pid))).not.toEqual([]);
      await server.kill(signal);
      // A dead process that nobody has reaped has no command line.
      await until(() => !processesWith(' ').some((pid) => started.includes(pid)));
    },
  );

  test('never stands in for a model', async () => {
    const result = await run(['serve'], await noModel());
    expect(result).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/answered 404[^]*ERRAND_MODEL_URL/),
    });
  });

  test.each([
    ['setting up uid map: Permission denied', 'apparmor_restrict_unprivileged_userns'],
    ['Failed to make / slave: Permission denied', 'docs/security.md'],
  ])('refuses to start when bwrap says "%s"', async (complaint, remedy) => {
    const PATH = pathWith('bwrap', `echo 'bwrap: ${complaint}' >&2; exit 1`);
    const { code, stdout, stderr } = await run(['serve'], {
      PATH,
      ERRAND_PORT: '0',
      ERRAND_MODEL_URL: (await startTestModel()).url,
    });
    expect([code, stdout]).toEqual([1, '']);
    expect(stderr).toContain(complaint);
    expect(stderr).toContain(remedy);
  });
});

test('starts llama.cpp away from the current directory, whose libraries it would load', async () => {
  const folder = scratchFolder();
  writeFileSync(join(folder, 'model.gguf'), '');
  const env = { ERRAND_LOCAL_MODEL: 'model.gguf', PATH: pathWith('llama-server', 'pwd; exit 1') };
  expect((await run(['--prompt', 'Hi.'], env, folder)).stderr).toContain('did not start:\n/\n');
});

test('asks the llama.cpp that it started, with its key, and stops it at the end', async () => {
  const folder = scratchFolder();
  const model = join(folder, 'model.gguf');
  writeFileSync(model, '');
  const server = `require("http").createServer(({ url, headers }, response) => {
    const hasKey = headers.authorization === "Bearer " + process.env.LLAMA_API_KEY;
    response.writeHead(url === "/health" ? 200 : 400).end(hasKey ? "right key" : "wrong key");
  }).listen(process.argv.at(-1), "127.0.0.1")`;
  const PATH = pathWith('llama-server', `exec '${process.execPath}' -e '${server}' -- "$@"`);
  const { stderr } = await run(['--prompt', 'Hi.'], { ERRAND_LOCAL_MODEL: model, PATH }, folder);
  expect(stderr).toContain('right key');
  expect(processesWith(model)).toEqual([]);
});

describe('demo', () => {
  test('with no model, says so and runs real tools for a scripted one', async () => {
    const folder = scratchFolder();
    const { code, stdout } = await run(['demo'], await noModel(), folder);
    expect(stdout).toMatch(
      /No model is available[^]*SCRIPTED[^]*→ write_file[^]*16 haiku.txt[^]*Job completed/,
    );
    expect(code).toBe(0);
    expect(existsSync(join(folder, '.errand'))).toBe(false);
  });

  test('with --ui, stays up with examples of every kind, and a chat that runs commands', async () => {
    const demo = errand(['demo', '--ui'], scratchFolder(), {
      ...(await noModel()),
      BROWSER: 'true',
    });
    const link = await demo.prints(/http:\S+token=\w+/);
    const { jobs, schedules, sessions } = await openPage(new URL(link).origin, link);
    const asked = await jobs.create({ prompt: '$ echo $((6 * 7))' });
    expect((await jobs.wait(asked.id)).output).toContain('42');
    await Promise.all((await collect(jobs.list())).map(({ id }) => jobs.wait(id)));

    const all = await collect(jobs.list());
    expect(all.filter(({ error }) => error)).toMatchObject([{ error: { code: 'check_failed' } }]);
    expect(all).toEqual(
      expect.arrayContaining(
        [
          { status: 'waiting' },
          { status: 'completed', parent: expect.any(String) },
          { status: 'completed', result: { region: 'north', amount: 430 } },
          { status: 'completed', output: expect.stringContaining('all three tests pass') },
          { status: 'completed', session: 'retries' },
        ].map((fields) => expect.objectContaining(fields)),
      ),
    );
    expect(await collect(schedules.list())).toHaveLength(1);
    expect(await collect(sessions.list({ titled: true }))).toMatchObject([{ name: 'retries' }]);
    expect(await demo.kill('SIGINT')).toBe(0);
  });

  test('leaves nothing behind at Ctrl-C during the download of a model', async () => {
    const hub = createServer((_, response) => void response.write('GGUF'));
    const port = await listenOnLoopback(hub);
    onCleanup(() => hub.close());
    const temporary = scratchFolder();
    chmodSync(temporary, 0o755);
    const demo = errand(['demo'], scratchFolder(), {
      HF_ENDPOINT: `http://127.0.0.1:${port}`,
      PATH: pathWith('llama-server', 'exit 1'),
      TMPDIR: temporary,
    });
    await demo.prints(/Downloading/);
    const code = await demo.kill('SIGINT');
    expect(readdirSync(temporary)).toEqual([]);
    expect(code).toBe(1);
  });

  test("shows the model's text as text, and exits with the job's outcome", async () => {
    const tricks = '\u001B]0;title\u0007\u001B[2J\u009B1m\r\b\u202E';
    const model = await startTestModel();
    const { prompt } = model.play(
      { text: `plain${tricks} words`, ...sh(String.raw`printf 'out\033[2Jput'`) },
      (_, { response }) => void response.writeHead(400).end(`refused${tricks}`),
    );
    const { code, stdout, stderr } = await run(['demo', prompt], { ERRAND_MODEL_URL: model.url });
    expect(stdout).toMatch(/plain.*words[^]*output[^]*Job failed \(model_error\).*refused/);
    expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]|\u202E/u);
    expect(code).toBe(1);
  });
});

describe('doctor', () => {
  test.each([
    { turn: sh('echo ok'), code: 0, verdict: /^ok +model +scripted made a tool call/m },
    { turn: DONE, code: 1, verdict: /^FAIL model .*no tool call.*\n.*--jinja/m },
  ])('tries each part, and exits with $code', async ({ turn, code, verdict }) => {
    const model = await startScriptedModel(() => turn);
    onCleanup(() => model.close());
    const result = await run(['doctor'], { ERRAND_MODEL_URL: model.url });
    for (const part of ['config', 'data', 'redis', 'sandbox'])
      expect(result.stdout).toMatch(new RegExp(`^ok +${part}`, 'm'));
    expect(result).toMatchObject({ code, stdout: expect.stringMatching(verdict) });
  });

  test('names a program that jobs need, and what fails without it', async () => {
    const folder = scratchFolder();
    symlinkSync(findProgram('rg'), join(folder, 'rg'));
    const env = { PATH: folder, ERRAND_SANDBOX: 'none' };
    const { stdout } = await run(['doctor'], env);
    expect(stdout).toMatch(/^FAIL sandbox +Without git, repo, files.*\n +errand needs git\./m);
  });

  test('warns of a git that is too old for a sync', async () => {
    const PATH = pathWith('git', 'echo git version 2.37.1');
    const { stdout } = await run(['doctor'], { PATH, ERRAND_SANDBOX: 'none' });
    expect(stdout).toMatch(/^warn sandbox +repo.sync needs git 2.38 or later, and this is 2.37/m);
  });

  test('names the place of a mistake in the config', async () => {
    const folder = scratchFolder();
    writeFileSync(join(folder, 'errand.yaml'), 'port: 1\nprot: 2\n');
    expect(await run(['doctor'], {}, folder)).toMatchObject({
      code: 2,
      stdout: expect.stringMatching(/errand.yaml:2.*prot/),
    });
  });
});
