import { expect } from '@jest/globals';
import type { Locator, Page } from 'playwright-core';
import { Job, listSchema } from '#protocol';
import { gate, until } from '../support/basics.js';
import { button } from '../support/browser.js';
import { startGitServer } from '../support/git-server.js';
import { after, ASIDE, call, DONE, HANG, sh } from '../support/model.js';
import type { Stories } from '../support/site.js';

const DAY_MS = 86_400_000;
const HOSTILE = '<img src=x onerror=alert(1)>';

const idInAddress = (page: Page): string => /job_\w+/.exec(page.url())?.[0] ?? '';
const seeStatus = (page: Page, status: string): Promise<void> =>
  page.getByRole('status').getByText(status).waitFor();

/** Only the second half of a double click, as when the first half was on what stood there before. */
async function clickAgain(target: Locator): Promise<void> {
  await target.hover();
  await target.page().mouse.down({ clickCount: 2 });
  await target.page().mouse.up({ clickCount: 2 });
}

export const stories: Stories = {
  async 'a job from the form is watched, steered, and read to its patch and result'(site) {
    const repo = await startGitServer({ 'price.txt': 'net 100\ntax 0\n' });
    const key = await site.newKey({ name: 'author' });
    site.stack.addAgent('cloner', { description: 'Works on repositories' });
    const streamed = gate();
    const finish = call('submit_result', { result: { tax: 20 } });
    const { prompt, requests } = site.model.play(
      async (_, stream) => {
        stream.delta({ reasoning_content: 'The tax is missing.' });
        stream.delta({ content: `I will **look** first. ${HOSTILE}` });
        await streamed.opened;
        return sh('cat rate.txt');
      },
      finish,
      call('edit_file', {
        path: 'price.txt',
        edits: [{ old_string: 'tax 0', new_string: 'tax 20' }],
      }),
      finish,
    );
    const visitor = await site.visit('/jobs/new', { as: key });
    const { page } = visitor;
    await page.getByLabel('Prompt').fill(prompt);
    await page.getByLabel('Agent').selectOption('cloner');
    await page.getByLabel('Address').fill(repo.url);
    await page
      .getByLabel('Check command')
      .fill("grep 'tax 20' price.txt || { echo no tax; exit 3; }");
    const rate = Buffer.from('\uFEFF20 %\r\n', 'utf16le');
    await page.locator('input[type=file]').setInputFiles([
      { name: 'rate.txt', mimeType: 'text/plain', buffer: rate },
      { name: 'empty', mimeType: '', buffer: Buffer.alloc(0) },
    ]);
    await page.getByLabel('JSON Schema').fill('{"type": object}');
    await button(page, 'Start the job').click();
    await page.locator('textarea[aria-invalid]:focus').waitFor();
    await visitor.audit('new-job');
    await page.getByLabel('JSON Schema').fill('{"type": "object"}');
    await button(page, 'Start the job').dblclick();

    const timeline = page.getByRole('list', { name: 'Timeline' });
    await timeline.locator('strong', { hasText: 'look' }).waitFor();
    expect(await timeline.innerText()).not.toContain('The tax is missing.');
    await timeline.getByText('Reasoning').click();
    await timeline.getByText('The tax is missing.').waitFor();
    await page.getByLabel('Send the job a message').fill(`${ASIDE} keep the net price.`);
    await page.keyboard.press('Enter');
    await timeline.getByText('Message from author').waitFor();
    streamed.open();

    await timeline.getByText('Completed').waitFor();
    expect(await timeline.innerText()).toMatch(
      /Step 1[^]*100 in, 10 out · \$0\.00045[^]*cat rate\.txt[^]*Check 1\s+Failed, exit 3[^]*no tax[^]*Check 2\s+Passed/,
    );
    expect(JSON.stringify(requests.at(-1)?.messages)).toContain('keep the net price.');
    await visitor.audit('job');
    const { data: jobs } = listSchema(Job).parse((await key.get('/v1/jobs')).body);
    expect(jobs.map(({ id }) => id)).toEqual([idInAddress(page)]);
    const stored = await key.fetch(`/v1/sessions/${jobs[0]?.session}/files/rate.txt`);
    expect(Buffer.from(await stored.arrayBuffer())).toEqual(rate);

    await page.getByRole('link', { name: 'Patch' }).click();
    await page.locator('.diff-line.added', { hasText: 'tax 20' }).waitFor();
    expect(await page.locator('.diff-line.removed bdo').allInnerTexts()).toEqual(['tax 0']);
    await visitor.audit('job-patch');
    await page.getByRole('link', { name: 'Result' }).click();
    await page.getByText('"tax": 20').waitFor();
    await page.getByRole('link', { name: 'Events' }).click();
    await page.getByLabel('Type of event').selectOption('check.ended');
    await until(async () => (await page.locator('.events > li').count()) === 2);
    await visitor.audit('job-events');

    const [curl] = await Promise.all([
      visitor.copyWith(button(page, 'Copy as curl')),
      page.getByText('copied, without files').waitFor(),
    ]);
    expect(curl).toContain(`curl '${visitor.url}/v1/jobs'`);
  },

  async 'the list follows every key’s jobs, and a job is cancelled, retried and deleted'(site) {
    const key = await site.newKey({ name: 'busy' });
    const visitor = await site.visit('/jobs?key=busy');
    const { page } = visitor;
    await page.getByText('No job matches').waitFor();
    const hanging = await key.submit({
      prompt: site.model.play(HANG).prompt,
      env: { TOKEN: 'first-secret' },
    });
    const failed = await key.run({
      prompt: `${HOSTILE} ${site.model.play(DONE).prompt}`,
      check: { command: String.raw`printf '\033[31m2 tests failed\033[0m\n'; false` },
      limits: { fix_attempts: 1 },
    });
    const rows = page.getByRole('row');
    await rows.filter({ hasText: 'check_failed' }).filter({ hasText: HOSTILE }).waitFor();
    await rows.filter({ hasText: 'Running' }).waitFor();
    await visitor.audit('jobs');

    await page.evaluate("document.body.style.minHeight = '200vh'; scrollTo(0, 300)");
    await key.submit({
      prompt: 'Wait a day.',
      start_at: new Date(Date.now() + DAY_MS).toISOString(),
    });
    await button(page, 'Show new jobs').waitFor();
    expect(await rows.count()).toBe(3);
    await button(page, 'Show new jobs').click();
    await rows.nth(1).filter({ hasText: 'Wait a day.' }).waitFor();
    await button(page, 'Show new jobs').waitFor({ state: 'detached' });

    await button(page, 'Failed').click();
    await rows.filter({ hasText: 'Running' }).waitFor({ state: 'detached' });
    expect(page.url()).toMatch(/#\/jobs\?key=busy&status=failed$/);
    await page.getByRole('link', { name: HOSTILE }).click();
    await page
      .getByRole('alert')
      .getByText(/^2 tests failed\s+\[exit/)
      .waitFor();
    expect(idInAddress(page)).toBe(failed.id);
    await visitor.audit('job-failed');
    await page.getByRole('button', { name: 'More' }).click();
    await page.getByRole('menuitem', { name: 'Delete the job' }).click();
    await page.getByRole('dialog').getByRole('button', { name: 'Delete the job' }).click();
    await page.getByRole('heading', { name: 'Jobs' }).waitFor();
    expect((await key.get(`/v1/jobs/${failed.id}`)).status).toBe(404);

    await visitor.go(`/jobs/${hanging.id}`);
    await button(page, 'Cancel').click();
    await button(page, 'Cancel the job').click();
    await seeStatus(page, 'Cancelled');
    await button(page, 'Retry').click();
    await page.getByLabel('env.TOKEN').fill('second-secret');
    await page.keyboard.press('Enter');
    await seeStatus(page, 'Running');
    expect(await key.cancel(idInAddress(page))).toMatchObject({ retry_of: hanging.id });
  },

  async 'an approver sees in the inbox all that a call would do, a child’s too'(site) {
    const [owner, approver] = await Promise.all([
      site.newKey({ name: 'intern' }),
      site.newKey({ name: 'mentor' }),
    ]);
    site.stack.addAgent('watched', {
      tools: ['*', 'delegate'],
      approvals: { sh: 'ask' },
      approvers: ['mentor'],
    });
    const child = site.model.play(sh('echo safe \u001B[8m; touch hidden #\u202Eefas'), DONE);
    const { prompt } = site.model.play(call('delegate', { prompt: child.prompt }), DONE);
    const parent = await owner.submit({ prompt, agent: 'watched' });
    await owner.sees(parent.id, 'child_action.required');

    const visitor = await site.visit('/inbox', { as: approver });
    const { page } = visitor;
    const command = page.getByRole('group', { name: 'sh needs approval' });
    await command.getByText(String.raw`echo safe \u{1b}[8m; touch hidden #\u{202e}efas`).waitFor();

    const written = gate();
    const write = call('write_file', { path: 'hosts', content: 'alpha\ngamma\n' });
    const own = await approver.submit({
      prompt: site.model.play(write, after(written)).prompt,
      files: [{ path: 'hosts', content: 'alpha\nbeta\n' }],
      approvals: { write_file: 'ask' },
    });
    const change = page.getByRole('group', { name: 'write_file needs approval' });
    await change.locator('.diff-line.removed', { hasText: 'beta' }).waitFor();
    await page.getByRole('link', { name: 'Inbox 2' }).waitFor();
    await visitor.audit('inbox');

    await clickAgain(button(command, 'Approve'));
    await clickAgain(button(change, 'Decline'));
    await command.getByRole('textbox').fill('Leave that file alone.');
    await page.keyboard.press('Enter');
    await owner.ended(parent.id);
    expect(child.requests.at(-1)?.messages.at(-1)?.content).toContain('Leave that file alone.');
    await page.getByRole('link', { name: 'Inbox 1' }).waitFor();

    await visitor.go(`/jobs/${own.id}`);
    await button(page.locator('.job-body'), 'Approve').click();
    await page.getByText('Approved by mentor').waitFor();
    await seeStatus(page, 'Running');
    await page.getByRole('link', { name: 'Patch' }).click();
    await page.getByText('The changes so far.').waitFor();
    await page.locator('.diff-line.added', { hasText: 'gamma' }).waitFor();
    written.open();
    await page.getByRole('link', { name: 'Inbox', exact: true }).waitFor();

    await visitor.go(`/jobs/${parent.id}?key=intern`);
    await page.getByRole('link', { name: child.prompt }).click();
    await page.getByText('Declined by mentor').waitFor();
    expect(await button(page, 'Retry').count()).toBe(0);
  },
};
