// Sessions, files, schedules, keys, usage, status and settings.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import type { Locator, Page } from 'playwright-core';
import { fromBufferPromise } from 'yauzl';
import { Job, listSchema, Schedule } from '#protocol';
import { scratchFolder, until } from '../support/basics.js';
import { button } from '../support/browser.js';
import { collect } from '../support/client.js';
import { call, DONE } from '../support/model.js';
import type { Stories } from '../support/site.js';

const SCRIPT = '<script>console.error("It ran.")</script>';
const HTML = `<img src="https://example.invalid/a.png">${SCRIPT}`;
const SVG = `<svg xmlns="http://www.w3.org/2000/svg" width="90" height="40">${SCRIPT}
  <rect width="90" height="40" fill="teal"/></svg>`;
const ODD_NAME = 'a b#?%é.txt';

const link = (page: Page, name: string): Locator =>
  page.getByRole('main').getByRole('link', { name, exact: true });
const field = (page: Page, name: string): Locator =>
  page.getByRole('dialog').getByLabel(name, { exact: true });
const agree = (page: Page, name: string): Promise<void> =>
  button(page.getByRole('dialog'), name).click();

async function choose(page: Page, subject: string, command: string): Promise<void> {
  await button(page, `Actions for ${subject}`).click();
  await page.getByRole('menuitem', { name: command }).click();
}

async function download(page: Page, name: string): Promise<{ name: string; bytes: Buffer }> {
  const [saved] = await Promise.all([page.waitForEvent('download'), button(page, name).click()]);
  return { name: saved.suggestedFilename(), bytes: readFileSync(await saved.path()) };
}

/** Drops a folder of the disk on the file browser, as a person would. */
async function dropFolder(page: Page, name: string, file: string): Promise<void> {
  const folder = join(scratchFolder(), name);
  mkdirSync(folder);
  writeFileSync(join(folder, file), 'dropped');
  const { x = 0, y = 0 } = (await page.getByRole('list', { name: 'Files' }).boundingBox()) ?? {};
  const data = { items: [], files: [folder], dragOperationsMask: 1 };
  const devTools = await page.context().newCDPSession(page);
  for (const type of ['dragEnter', 'dragOver', 'drop'] as const) {
    await devTools.send('Input.dispatchDragEvent', { type, x: x + 20, y: y + 20, data });
  }
}

export const stories: Stories = {
  async "a session's files are browsed, moved in and out, and never run"(site) {
    const key = await site.newKey({ name: 'files' });
    await key.post('/v1/sessions', { name: 'work', distill: false });
    const write = call('write_file', { path: 'out/report.md', content: '# Sales\nUp by *4%*.' });
    await key.run({ prompt: site.model.play(write, DONE).prompt, session: 'work' });
    await key.send('PUT', '/v1/sessions/work/files/page.html', HTML);
    await key.send('PUT', '/v1/sessions/work/files/logo.svg', SVG);

    const visitor = await site.visit('/sessions', { as: key });
    const { page } = visitor;
    await link(page, 'work').waitFor();
    expect(await page.getByRole('row', { name: 'work' }).innerText()).toMatch(/220\s+\$0.0009/);
    await link(page, 'work').click();
    const marked = page.getByRole('button', { name: 'A tool used this' });
    expect(await marked.innerText()).toBe('out');
    await visitor.audit('session-files');

    await button(page, 'page.html').click();
    expect(await page.locator('pre').innerText()).toBe(HTML);
    await page.goBack();
    await button(page, 'logo.svg').click();
    const picture = page.getByRole('img', { name: 'logo.svg' });
    expect(await picture.getAttribute('src')).toMatch(/^data:image\/svg\+xml;/);

    await visitor.go('/sessions/work?path=out');
    await page.getByRole('button', { name: /^report.md/ }).waitFor();
    const upload = (text: string): Promise<void> =>
      page
        .locator('input[type=file]')
        .setInputFiles({ name: ODD_NAME, mimeType: 'text/plain', buffer: Buffer.from(text) });
    await upload('first');
    await button(page, ODD_NAME).waitFor();
    await upload('second');
    await agree(page, 'Replace');
    await page.getByText('6 bytes').waitFor();
    await dropFolder(page, 'notes', 'dropped.txt');
    await button(page, 'notes').click();
    await choose(page, 'dropped.txt', 'Delete');
    expect(await key.file('work', 'out/notes/dropped.txt')).toBe('dropped');
    await agree(page, 'Delete');
    await page.getByText('No files here').waitFor();
    await button(page, 'out').click();

    const zip = await fromBufferPromise((await download(page, 'Download as a zip')).bytes);
    const names = (await collect(zip.eachEntry())).map(({ fileName }) => fileName);
    expect(names).toEqual([`out/${ODD_NAME}`, 'out/report.md']);
    await button(page, ODD_NAME).click();
    expect((await download(page, 'Download')).bytes.toString()).toBe('second');
    await visitor.go('/sessions/work?path=out/report.md');
    await page.getByText('Up by 4%.').waitFor();

    await link(page, 'Jobs').click();
    await page.getByRole('row', { name: 'Completed' }).waitFor();
    await link(page, 'Memory').click();
    await button(page, 'Summarise').click();
    await page.getByText('Noted.').waitFor();
    await visitor.audit('session-memory');

    const theirs = { id: '1', content: 'From agent.cpp', done: false, tag: 'kept' };
    await link(page, 'To-dos').click();
    await page.getByText('Nothing to do').waitFor();
    await key.send(
      'PUT',
      '/v1/sessions/work/files/sys/todos.json',
      `\uFEFF[${JSON.stringify(theirs)}]`,
    );
    await page.getByLabel('New to-do').fill('Ship it');
    await page.keyboard.press('Enter');
    await page.getByRole('checkbox', { name: theirs.content }).check();
    await until(async () => (await key.file('work', 'sys/todos.json'))?.includes('true'));
    expect((await key.get('/v1/sessions/work/files/sys/todos.json')).body).toMatchObject([
      { ...theirs, done: true },
      { content: 'Ship it', done: false },
    ]);
    await visitor.audit('session-todos');

    await button(page, 'Delete').click();
    await agree(page, 'Delete');
    await page.getByText('No sessions yet').waitFor();
  },

  async 'a manager makes a key, runs its schedule, sees its usage and revokes it'(site) {
    const visitor = await site.visit('/keys');
    const { page } = visitor;
    await button(page, 'New key').click();
    await field(page, 'Name').fill('admin');
    await field(page, 'Dollars a day').fill('2.5');
    await agree(page, 'Create');
    await page.getByRole('dialog').getByRole('alert').waitFor();
    expect(await field(page, 'Name').getAttribute('aria-invalid')).toBe('true');
    await visitor.audit('new-key');
    await field(page, 'Name').fill('nightly');
    await page.keyboard.press('Enter');
    const key = site.admin.as(await visitor.copyWith(button(page, 'Copy the secret')));
    expect((await key.get('/v1/me')).body).toMatchObject({
      admin: false,
      limits: { usd_per_day: 2.5 },
    });
    await agree(page, 'Done');
    expect(await page.content()).not.toContain(key.secret);
    await visitor.audit('keys');

    const { prompt } = site.model.play({ ...DONE, tokens: { input: 400_000, output: 2000 } });
    await visitor.go('/schedules?key=nightly');
    await button(page, 'New schedule').click();
    await field(page, 'Name').fill('yearly');
    await field(page, 'Prompt').fill(prompt);
    await field(page, 'Cron expression').fill('30 4 1 6 *');
    await field(page, 'More fields of the job, as JSON').fill(
      '{"env":{"TOKEN":"hush"},"priority":1}',
    );
    await agree(page, 'Create');
    await page
      .getByRole('row', { name: 'At 04:30, on day 1 of the month, only in June' })
      .waitFor();
    await choose(page, 'yearly', 'Pause');
    await page.getByRole('row', { name: 'Paused' }).waitFor();
    await choose(page, 'yearly', 'Edit');
    await field(page, 'More fields of the job, as JSON').fill('');
    await visitor.audit('edit-schedule');
    await agree(page, 'Save');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    const saved = Schedule.parse((await key.get('/v1/schedules/yearly')).body);
    expect([saved.job, saved.secrets, saved.paused]).toEqual([{ prompt }, ['env.TOKEN'], true]);
    await choose(page, 'yearly', 'Run now');
    await page.waitForURL(/#\/jobs\/job_/);
    const { data: jobs } = listSchema(Job).parse((await key.get('/v1/jobs')).body);
    expect(jobs).toMatchObject([{ prompt }]);
    await Promise.all(jobs.map(({ id }) => key.ended(id)));
    await visitor.go('/schedules?key=nightly');
    await choose(page, 'yearly', 'Delete');
    await agree(page, 'Delete');
    await page.getByText('No schedules yet').waitFor();

    await visitor.go('/usage');
    const byKey = page.getByRole('table', { name: 'By key' }).getByRole('row', { name: 'nightly' });
    expect(await byKey.innerText()).toMatch(/1\s+402K\s+\$1.23/);
    await page.getByLabel('Key', { exact: true }).selectOption('nightly');
    await page.getByText('Show as a table').click();
    expect(await page.getByRole('table', { name: 'By day' }).innerText()).toContain('$1.23');
    expect(await page.getByRole('table', { name: 'By session' }).innerText()).toContain('402K');
    const painted = `document.querySelector('canvas').toDataURL().length`;
    await until(async () => (await page.evaluate<number>(painted)) > 10_000);
    await visitor.audit('usage');

    await visitor.go('/status');
    await page.getByText('Everything is working.').waitFor();
    await visitor.audit('status');
    await visitor.go('/settings?tab=models');
    await page.getByRole('row', { name: '3 / 15' }).waitFor();

    await visitor.go('/keys');
    await choose(page, 'nightly', 'Revoke');
    await agree(page, 'Revoke');
    await link(page, 'Revoked').click();
    await until(async () => (await key.get('/v1/me')).status === 401);
  },

  async 'an ordinary key sees its limits and its agent, in French, and no more'(site) {
    site.stack.addAgent('cautious', { tools: ['sh', 'read_file'], approvals: { sh: 'ask' } });
    const key = await site.newKey({ name: 'member', agents: ['cautious'], tokens_per_day: 1000 });
    await key.run({ prompt: site.model.play(DONE).prompt, agent: 'cautious' });
    const visitor = await site.visit('/keys', { as: key, locale: 'fr-FR' });
    const { page } = visitor;
    await page.getByText(/^110 sur 1\s000$/).waitFor();
    expect(await page.getByRole('main').getByRole('button').count()).toBe(0);
    expect(await page.getByRole('link', { name: 'État' }).count()).toBe(0);

    await page.getByRole('link', { name: 'Réglages' }).click();
    const tools = page.getByRole('table', { name: 'Outils' });
    expect(await tools.innerText()).toMatch(/read_file[^]*Autorisé\s+sh[^]*Sur demande/);
    await visitor.audit('settings');
  },
};
