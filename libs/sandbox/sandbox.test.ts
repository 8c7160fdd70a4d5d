import { chmodSync, existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { removeTree } from '#base/disk';
import {
  cleanUp,
  listenOnLoopback,
  onCleanup,
  processesWith,
  scratchFolder,
  uniqueSleep,
  until,
} from '../../test/support/basics.js';
import { startSandbox } from '../../test/support/workspace.js';
import { deleteFile, readFile, walkTree, writeFile } from '#workspace';

afterAll(cleanUp);

async function shellOf({ sandbox, newWorkspace }) {
  const workspace = await newWorkspace();
  const run = (command, more = {}) =>
    sandbox.run({ command, workspace: workspace.root, seconds: 60, ...more });
  return { workspace, run, output: async (command) => (await run(command)).output };
}

let limited;
beforeAll(async () => (limited = await startSandbox({ memoryMb: 512, processes: 32, fileMb: 1 })));

describe('from the inside', () => {
  test('real programs run', async () => {
    const { output } = await shellOf(limited);
    expect(await output("echo a b | awk '{print $2}'; node -p '6*7'; whoami; pwd")).toBe(
      'b\n42\nagent\n/workspace\n',
    );
  });

  test('only the workspace and scratch folders can be written, and only the workspace lasts', async () => {
    const { output } = await shellOf(limited);
    const places = '/ /usr /etc /dev /tmp /dev/shm /workspace';
    expect(await output(`for d in ${places}; do touch $d/x 2>/dev/null && echo $d; done`)).toBe(
      '/tmp\n/dev/shm\n/workspace\n',
    );
    expect(await output('ls /tmp/x /dev/shm/x x 2>/dev/null')).toBe('x\n');
  });

  test("a listener on the host's loopback cannot be reached", async () => {
    let connections = 0;
    const server = createServer((socket) => (connections++, socket.destroy()));
    onCleanup(() => server.close());
    const port = await listenOnLoopback(server);
    const { output } = await shellOf(limited);
    const script = `require('net').connect(${port}, '127.0.0.1').on('error', (e) => console.log(e.code))`;
    expect([await output(`node -e "${script}"`), connections]).toEqual(['ECONNREFUSED\n', 0]);
  });

  test('there are no privileges, and no way to a new user namespace', async () => {
    const { output } = await shellOf(limited);
    expect(
      await output(
        'grep -E "CapEff|NoNewPrivs" /proc/self/status; unshare -U true 2>/dev/null || echo refused',
      ),
    ).toBe('CapEff:\t0000000000000000\nNoNewPrivs:\t1\nrefused\n');
  });

  test.each([
    ['processes', 'for i in $(seq 10); do sleep 9 & done', 'for i in $(seq 60); do sleep 9 & done'],
    [
      'memory',
      'dd if=/dev/zero of=/dev/null bs=100M count=1',
      'dd if=/dev/zero of=/dev/null bs=700M count=1',
    ],
    ['file size', 'head -c 900K /dev/zero > f', 'head -c 2M /dev/zero > f'],
  ])('the limit on %s holds', async (_, within, beyond) => {
    const { run } = await shellOf(limited);
    expect((await run(within)).exitCode).toBe(0);
    expect((await run(beyond)).exitCode).not.toBe(0);
  });

  test("under a mounted path, errand's own files are covered and the rest is not", async () => {
    const app = scratchFolder();
    chmodSync(app, 0o755);
    const data = join(app, 'data');
    mkdirSync(data);
    for (const name of ['.env', 'readme', 'data/admin.key'])
      writeFileSync(join(app, name), `in ${name}\n`);
    const hidden = [data, join(data, 'admin.key'), join(app, '.env'), join(app, 'errand.yaml')];
    const { output } = await shellOf(
      await startSandbox({ readOnly: [app], hidden, workspaces: join(data, 'sessions') }),
    );
    writeFileSync(join(app, 'errand.yaml'), 'in errand.yaml, written later\n');
    expect(
      await output(`cd ${app}; cat .env errand.yaml readme data/admin.key 2>/dev/null; ls data`),
    ).toBe('in readme\n');
  });

  test("one command's output never reaches the next", async () => {
    const { output } = await shellOf(limited);
    const leak = 'setsid sh -c "while :; do echo leak; : > leaking; done"';
    await output(`chmod 000 /dev/stdout; ${leak} & until [ -e leaking ]; do :; done`);
    expect(await output('echo mine > /dev/stdout')).toBe('mine\n');
  });
});

describe('files, from the outside', () => {
  const text = (workspace, path) => readFile(workspace, path, (file) => file.readFile('utf8'));

  test('no path or link leads out, and links within work', async () => {
    const outside = scratchFolder();
    writeFileSync(join(outside, 'secret'), 'secret');
    const { workspace, run } = await shellOf(limited);
    await run(
      `mkdir d; echo in > d/f; ln -s ${outside} out; ln -s ${outside}/secret s; ln -s ../../staging d/up; ln -s /workspace/d abs; ln -s d/f rel; ln -s loop loop`,
    );
    for (const path of [
      '../x',
      'd/../../x',
      `${outside}/secret`,
      'out/secret',
      'out/new/x',
      's',
      'd/up/x',
      '/workspace/../x',
      '/workspace2/x',
    ]) {
      await expect(text(workspace, path)).rejects.toMatchObject({ fault: 'outside' });
      await expect(writeFile(workspace, path, Buffer.from('x'))).rejects.toMatchObject({
        fault: 'outside',
      });
    }
    await expect(walkTree(workspace, 'out', { visit: () => 'enter' })).rejects.toMatchObject({
      fault: 'outside',
    });
    await expect(deleteFile(workspace, 'out/secret')).rejects.toMatchObject({ fault: 'outside' });
    await expect(text(workspace, 'loop')).rejects.toThrow(/loop of symbolic links/);
    await deleteFile(workspace, 's');
    expect([readdirSync(outside), readdirSync(workspace.staging)]).toEqual([['secret'], []]);
    for (const path of ['abs/f', 'rel', 'd/../d/./f'])
      expect(await text(workspace, path)).toBe('in\n');
  });

  test('a command that keeps swapping a folder for a link gets nothing out', async () => {
    const outside = scratchFolder();
    writeFileSync(join(outside, 'f'), 'secret');
    const { workspace, run } = await shellOf(limited);
    await run(`mkdir real; echo in > real/f; ln -s ${outside} link`);
    const swap = `for (let i = 0; i < 1e7; i++) for (const n of ['real', 'link']) try { fs.renameSync(n, 'd'); fs.renameSync('d', n) } catch { try { fs.renameSync('d', 'junk' + i) } catch {} }`;
    const stop = new AbortController();
    const swapping = run(`node -e "${swap}"`, { signal: stop.signal });
    await until(
      () => !existsSync(join(workspace.root, 'real')) || !existsSync(join(workspace.root, 'link')),
    );
    const seen = new Set();
    for (let round = 0; round < 1500; round++) {
      seen.add(await text(workspace, 'd/f').catch(() => 'refused'));
      if (round % 5 === 0)
        await writeFile(workspace, 'd/new', Buffer.from('x')).catch(() => undefined);
    }
    stop.abort();
    expect((await swapping).stopped).toBe('aborted');
    expect([seen.has('secret'), readdirSync(outside)]).toEqual([false, ['f']]);
  });

  test('a workspace with closed and very deep folders can be removed', async () => {
    const { workspace, run } = await shellOf(limited);
    await run(
      `node -e "for (let i = 0; i < 300; i++) { fs.mkdirSync('n'.repeat(20)); process.chdir('n'.repeat(20)) }"; mkdir -p a/b; chmod 000 a/b a`,
    );
    await removeTree(workspace.root);
    expect(existsSync(workspace.root)).toBe(false);
  });
});

test('without a sandbox, commands still get no variables and leave nothing running', async () => {
  process.env.ERRAND_MODEL_KEY = 'sk-secret';
  const { output, workspace } = await shellOf(await startSandbox({ mode: 'none' }));
  const sleep = uniqueSleep();
  expect(await output(`${sleep} & pwd; env | grep -c secret`)).toBe(`${workspace.root}\n0\n`);
  await until(() => processesWith(sleep).length === 0);
});
