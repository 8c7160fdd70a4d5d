import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import type { Locator, Page } from 'playwright-core';
import { gate, until } from '../support/basics.js';
import { button } from '../support/browser.js';
import { Client } from '../support/client.js';
import { openDesk } from '../support/desk.js';
import { ASIDE, call, HANG, sh, startTestModel } from '../support/model.js';
import { errand, INTERACTIVE } from '../support/process.js';
import { startTranscriber } from '../support/recorder.js';
import { ProviderError } from '../support/scripted-model.js';
import type { Stories } from '../support/site.js';

const PNG =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mOMCH38HwAFHgKRDHXMLQAAAABJRU5ErkJggg==';
const CODE = 'export const median = (all: number[]) => all.toSorted()[all.length >> 1]; // "fast"';
const REPLY = `## The median is off

\`toSorted\` compares **as text**, so 10 comes before 9:

\`\`\`ts
${CODE}
\`\`\`

\`\`\`sh
ls #\u202E; rm x
\`\`\`

| Input | Gives | Should give |
| --- | --: | --: |
| 9, 10, 11 | 11 | 10 |

- [x] See [the manual](https://example.com/sort)
- [ ] <img src=x onerror="alert(1)"> [run](javascript:alert(1)) [sign in](#/login?token=x) ![chart](https://example.com/?secret)`;

const input = (page: Page): Locator => page.getByRole('textbox', { name: 'Message' });
const sees = (page: Page, text: string | RegExp): Promise<void> =>
  page.getByText(text).last().waitFor();
const readLog = (page: Page): Promise<string> => page.getByRole('log').innerText();

async function say(page: Page, text: string): Promise<void> {
  await input(page).fill(text);
  await input(page).press('Enter');
}

async function choose(page: Page, menu: string, item: string): Promise<void> {
  await page.getByTitle(menu, { exact: true }).click();
  await page.getByRole('menu').getByText(item).click();
}

/** Pastes or drops a file, whose content is given in base64. */
async function give(
  page: Page,
  how: 'paste' | 'drop',
  name: string,
  base64: string,
): Promise<void> {
  await input(page).waitFor();
  await page.evaluate(`{
    const data = new DataTransfer();
    data.items.add(new File([Uint8Array.from(atob('${base64}'), (c) => c.charCodeAt(0))], '${name}'));
    const init = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
    const Kind = ${how === 'paste' ? 'ClipboardEvent' : 'DragEvent'};
    document.querySelector('textarea').dispatchEvent(new Kind('${how}', init));
  }`);
  await button(page, `Remove ${name}`).waitFor();
}

/**
 * Makes a recording's chunks short, since no clock of the page times them, and gives each upload a fate
 * in turn. The first arrives but its answer is lost, and after the list they all fail.
 */
const SPOIL_UPLOADS = `{
  const { start } = MediaRecorder.prototype;
  MediaRecorder.prototype.start = function () { start.call(this, 100); };
  const [send, fates] = [fetch, ['lost', 429, 'sent', 'sent', 'sent']];
  window.offsets = [];
  window.fetch = async (url, init) => {
    const offset = /offset=(\\d+)/.exec(url)?.[1];
    if (!offset) return send(url, init);
    window.isPausing = false;
    offsets.push(Number(offset));
    const fate = fates.shift() ?? 503;
    const response = typeof fate === 'number' ? new Response('Busy', { status: fate }) : await send(url, init);
    window.isPausing = fate !== 'sent';
    if (fate === 'lost') throw new TypeError('Failed to fetch');
    return response;
  };
}`;

export const stories: Stories = {
  async 'a conversation with attachments survives a reload, and is summarised, cleared and deleted'(
    site,
  ) {
    site.stack.addAgent('reviewer', { instructions: 'Review with care.' });
    const key = await site.newKey({ name: 'talker' });
    const prompt = 'Why is the median wrong?';
    const tokens = { input: 31_900, output: 100 };
    const { requests } = site.model.playFor(prompt, {
      reasoning: 'Sort first.',
      text: REPLY,
      tokens,
    });
    const visitor = await site.visit('/chat', { as: key });
    const { page } = visitor;

    await page.getByLabel('Agent').selectOption('reviewer');
    await choose(page, 'Thinking', 'Thinking on');
    const huge = Buffer.concat([Buffer.from(PNG, 'base64')], 10 * 1024 * 1024 + 1);
    const { folder } = site.stack;
    writeFileSync(join(folder, 'huge.png'), huge);
    await page.locator('input[type=file]').setInputFiles(join(folder, 'huge.png'));
    await sees(page, 'huge.png is too large');
    await give(page, 'paste', 'plot.png', PNG);
    await give(page, 'drop', 'data.csv', btoa('9,10,11'));
    await visitor.audit('chat-new');
    await say(page, prompt);
    await sees(page, 'Done');

    const sent = requests[0]?.raw.json;
    for (const part of [PNG, 'Review with care.', 'reasoning_effort']) expect(sent).toContain(part);
    const session = page.url().split('/').at(-1) ?? '';
    const [, path = ''] = /\[Attached text file: (.+?)]/.exec(sent ?? '') ?? [];
    expect(await key.file(session, path)).toBe('9,10,11');

    await page.reload();
    await page.locator('.hljs-keyword').first().waitFor();
    const log = page.getByRole('log');
    expect(await log.locator('img').getAttribute('src')).toBe(`data:image/png;base64,${PNG}`);
    expect(await log.locator('.markdown a').allInnerTexts()).toEqual([
      'the manual',
      'Image: chart',
    ]);
    expect(await readLog(page)).toMatch(/<img src=x onerror.*scripted.*31,900 in, 100 out/s);
    expect(await page.getByRole('meter').getAttribute('aria-valuenow')).toBe('25');
    await page.getByText('Reasoning').click();
    await sees(page, 'Sort first.');
    expect(await visitor.copyWith(button(page, 'Copy the code').first())).toBe(CODE);
    expect(await log.locator('pre').last().innerText()).toBe(String.raw`ls #\u{202e}; rm x`);
    await input(page).press('ArrowUp');
    expect(await input(page).inputValue()).toBe(prompt);
    await input(page).press('ArrowDown');
    expect(await input(page).inputValue()).toBe('');
    await button(page, 'Summarise').click();
    await sees(page, 'Summarised');
    await visitor.audit('chat');

    await choose(page, 'More actions', 'Clear');
    await page.getByRole('dialog').getByText('Clear', { exact: true }).click();
    await sees(page, 'What shall we work on?');
    expect((await key.get(`/v1/sessions/${session}/messages`)).text).not.toContain(prompt);
    await page.getByRole('link', { name: prompt }).waitFor();
    await choose(page, 'More actions', 'Delete');
    await page.getByRole('dialog').getByText('Delete', { exact: true }).click();
    await sees(page, 'Your conversations will be listed here.');
  },

  async 'a live turn survives a reload, is steered, approved and stopped, and a failed one is retried'(
    site,
  ) {
    site.stack.addAgent('careful', { approvals: { sh: 'ask' } });
    const key = await site.newKey({ name: 'steerer', agents: ['careful'] });
    const rest = gate();
    const { requests } = site.model.playFor(
      'Write the release notes.',
      async (_, stream) => {
        stream.delta({ content: 'I will start ' });
        await rest.opened;
        return {
          text: 'with a draft.',
          ...call('write_file', { path: 'NOTES.md', content: '# 2.0' }),
        };
      },
      sh('wc -c NOTES.md'),
      HANG,
    );
    const visitor = await site.visit('/chat', { as: key });
    const { page } = visitor;
    await give(page, 'paste', 'plot.png', PNG);
    // errand accepts the message, but its answer is spoilt on the way, and the person sends it again.
    await page.route(
      '**/v1/jobs',
      (route) => route.fetch().then(() => route.fulfill({ body: '<html>' })),
      { times: 1 },
    );
    await say(page, 'Write the release notes.');
    await page.getByRole('alert').waitFor();
    await sees(page, 'I will start');
    const [again] = await Promise.all([
      page.waitForResponse((response) => response.request().method() === 'POST'),
      input(page).press('Enter'),
    ]);
    expect([again.url(), again.ok()]).toEqual([`${visitor.url}/v1/jobs`, true]);
    await page.reload();
    await sees(page, 'I will start');
    expect(await page.getByRole('log').locator('img').getAttribute('src')).toContain(PNG);
    await button(page, 'Files').click();
    await page.getByLabel('Open when a tool').check();
    await button(page, 'Close the files').click();
    // The second click lands on Stop, which must not cancel the turn.
    await page.getByLabel('Message', { exact: true }).fill(`${ASIDE} keep them short.`);
    await button(page, 'Send').dblclick({ delay: 20 });
    await sees(page, 'The agent reads this at its next step.');
    rest.open();

    await button(page, 'Approve').waitFor();
    expect(JSON.stringify(requests[1]?.messages)).toContain('keep them short.');
    expect(await readLog(page)).toMatch(
      /I will start with a draft\..*write_file.*short\..*Step 2 of/s,
    );
    await page.getByRole('complementary').getByText('NOTES.md').first().waitFor();
    await visitor.audit('chat-approval');
    await button(page, 'Close the files').click();
    await button(page, 'Approve').click();
    await sees(page, /^Thinking$/);
    await page.keyboard.press('Escape');
    await sees(page, 'Stopped');
    expect((await key.get('/v1/jobs')).body).toMatchObject({ data: [{ status: 'cancelled' }] });
    expect(await readLog(page)).toContain('Approved');

    let isBroke = true;
    site.model.playFor('Now translate them.', () => {
      if (isBroke) throw new ProviderError(401, 'The key has expired.');
      return { text: 'Les voici.' };
    });
    await say(page, 'Now translate them.');
    await button(page, 'Retry').waitFor();
    await page.reload();
    await sees(page, 'The key has expired.');
    expect(await readLog(page)).toContain('The model failed');
    await visitor.audit('chat-failure');
    isBroke = false;
    await button(page, 'Retry').click();
    await sees(page, 'Les voici.');
  },

  async 'a recording is uploaded in order through faults, and stops at one that lasts'(site) {
    const key = await site.newKey({ name: 'speaker' });
    const visitor = await site.visit('/chat/dictation', { as: null });
    const { page } = visitor;
    await page.clock.install();
    await page.evaluate(SPOIL_UPLOADS);
    await visitor.signIn(key.secret);
    await button(page, 'Record').click();
    const failure = page.getByRole('alert');
    await until(async () => {
      if (await page.evaluate('window.isPausing')) await page.clock.fastForward(8000);
      return failure.count();
    });

    const [, path] = /503 Busy.*(recordings\/\w+\.webm)/s.exec(await failure.innerText()) ?? [];
    const offsets = await page.evaluate<number[]>('offsets');
    const chunks = [...new Set(offsets)];
    expect(offsets.map((offset) => chunks.indexOf(offset))).toEqual([0, 0, 0, 1, 2, 3, 3, 3, 3]);
    const stored = await key.fetch(`/v1/sessions/dictation/files/${path}`);
    expect((await stored.arrayBuffer()).byteLength).toBe(chunks.at(-1));
  },

  async 'errand --leanui has tabs, commands, providers and the recorder'(site) {
    const [desk, ears] = [openDesk(site.model.url), await startTranscriber()];
    const ERRAND_CONFIG = join(desk.home, 'errand.yaml');
    const spare = await startTestModel();
    const providers = { ...ears.config.providers, spare: { url: spare.url } };
    const models = { ...ears.config.models, backup: { provider: 'spare' } };
    writeFileSync(ERRAND_CONFIG, JSON.stringify({ ...ears.config, providers, models }));
    const flags = '--leanui --port 0 --no-distill --yes --api-key secret-of-the-desk'.split(' ');
    const env = { ...desk.env, ERRAND_CONFIG, BROWSER: 'true' };
    const url = await errand(flags, desk.folder, env, INTERACTIVE).prints(
      / on (http:\/\/localhost:\d+)/,
    );
    const visitor = await site.visit('/', { url, as: new Client(url, 'secret-of-the-desk') });
    const { page } = visitor;

    site.model.playFor('Is there a lock file?', sh('echo looking', 'cat yarn.lock'), {
      text: 'There is `none`.',
    });
    await say(page, 'Is there a lock file?');
    await sees(page, 'There is none.');
    expect(await page.locator('details[open]').innerText()).toContain('No such file');
    await sees(page, '2 calls');

    await say(page, '/new voice');
    await sees(page, 'Type a task');
    await page.getByLabel('Provider').selectOption('spare');
    const { requests } = spare.playFor('Buy some milk', { text: 'It is on the list.' });
    ears.texts.push('Buy some milk');
    await page.getByLabel('Spoken language').selectOption('fr');
    await button(page, 'Record').click();
    await page.getByRole('timer').filter({ hasNotText: '00:00' }).click();
    await sees(page, /3 words · transcripts\/rec_/);
    expect(ears.uploads).toMatchObject([{ language: 'fr' }]);
    await page.getByRole('link', { name: 'voice' }).dblclick();
    await page.getByRole('textbox', { name: 'Name' }).fill('errands');
    await page.keyboard.press('Enter');
    await visitor.audit('lean-voice');
    await button(page, 'Keep as text').click();
    await say(page, 'Buy some milk');
    // A turn that has not ended would stay through `/clear`.
    await sees(page, 'Done');
    const [name = ''] = readdirSync(join(desk.folder, 'transcripts'));
    const history = JSON.stringify(requests[0]?.messages);
    expect(history).toContain(String.raw`milk\n\n[Attached text file: transcripts/${name}]`);
    expect(history).toContain('Is there a lock file?');

    await page.reload();
    await sees(page, 'It is on the list.');
    expect(await readLog(page)).not.toContain('lock file');
    await say(page, '/clear');
    await sees(page, '0 messages');
    await page.getByRole('link', { name: 'main' }).click();
    await sees(page, 'There is none.');
    await say(page, '/help');
    await sees(page, 'Clears the screen.');
    await visitor.audit('lean');

    await choose(page, 'More actions', 'Erase all tabs');
    await page.getByLabel('Type WIPE').fill('WIPE');
    await page.keyboard.press('Enter');
    await until(async () => (await page.locator('.lean-tab').count()) === 1);
    await sees(page, 'Type a task');
  },
};
