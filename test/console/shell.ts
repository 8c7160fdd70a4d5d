import { expect } from '@jest/globals';
import { LoginLink } from '#protocol';
import { gate, until } from '../support/basics.js';
import { after, sh } from '../support/model.js';
import type { Stories } from '../support/site.js';
import { startSubPathProxy } from '../support/sub-path-proxy.js';

const FIRST_VIEW_BYTES = 200_000;

const COUNT_BYTES = `document.fonts.ready.then(() => performance.getEntries()
  .filter(({ initiatorType }) => initiatorType && initiatorType !== 'fetch')
  .reduce((sum, { encodedBodySize }) => sum + encodedBodySize, 0))`;

const HIDE = `Object.defineProperty(document, 'visibilityState', { value: 'hidden', configurable: true });
  document.dispatchEvent(new Event('visibilitychange'))`;
const SHOW = `delete document.visibilityState; document.dispatchEvent(new Event('visibilitychange'))`;

export const stories: Stories = {
  async 'a key signs in to the page that it asked for, until it is revoked'(site) {
    const key = await site.newKey({ name: 'visitor' });
    const visitor = await site.visit('/jobs?status=failed', { as: null, locale: 'fr-FR' });
    const { page } = visitor;
    await page.getByLabel('Clé d’API').fill('not-a-key');
    await page.getByRole('button', { name: 'Se connecter' }).click();
    await page.getByRole('alert').waitFor();
    await visitor.audit('sign-in');

    await visitor.signIn(key.secret);
    await page.getByText('Aucune tâche ne correspond').waitFor();
    const bytes = await page.evaluate<number>(COUNT_BYTES);
    expect(bytes).toBeGreaterThan(FIRST_VIEW_BYTES / 4);
    expect(bytes).toBeLessThan(FIRST_VIEW_BYTES);
    expect(await page.evaluate('JSON.stringify(localStorage) + document.cookie')).not.toContain(
      key.secret,
    );

    await page.getByRole('button', { name: 'Thème et langue' }).press('Enter');
    await page.keyboard.press('ArrowUp');
    await page.keyboard.press('ArrowUp');
    await page.keyboard.press('ArrowUp');
    await page.keyboard.press('Enter');
    await page.getByRole('button', { name: 'Theme and language' }).click();
    await page.getByRole('menuitemradio', { name: 'Dark' }).click();
    // This is what a login gets while Redis is away, and it must not sign the page out.
    const away = { status: 503, json: { error: { code: 'unavailable', message: 'Away.' } } };
    visitor.expectFault(/status of 503/);
    await page.route('**/v1/me', (route) => route.fulfill(away), { times: 1 });
    await page.reload();
    await page.getByText('No job matches').waitFor();
    expect(await page.evaluate('getComputedStyle(document.body).colorScheme')).toBe('dark');

    await site.admin.send('DELETE', '/v1/keys/visitor');
    await page.getByLabel('API key').waitFor();
    expect(page.url()).toMatch(/#\/jobs\?status=failed$/);
  },

  async 'under a proxy’s path, a link signs in, and streams outlast a cut and many tabs'(site) {
    const proxy = await startSubPathProxy(site.admin.url);
    const { token } = LoginLink.parse((await site.admin.post('/v1/login/link', {})).body);
    const visitor = await site.visit(`/login?token=${token}`, { as: null, url: proxy.url });
    visitor.expectFault(/net::ERR_/);
    const { page } = visitor;
    await page.getByRole('navigation', { name: 'Main' }).waitFor();
    expect(page.url()).not.toContain(token);

    const refused = page.waitForResponse(/\/v1\/login$/);
    await visitor.go(`/login?token=${token}`);
    expect((await refused).status()).toBe(401);
    await page.getByRole('navigation', { name: 'Main' }).waitFor();

    const [first, last] = [gate(), gate()];
    const { prompt } = site.model.play(after(first, sh('echo in-the-dark')), after(last));
    const job = await site.admin.submit({ prompt });
    await visitor.go(`/jobs/${job.id}`);
    await page.getByText('Step 1').waitFor();
    proxy.setDown(true);
    await page.getByText('The connection is lost').waitFor();
    first.open();
    await site.admin.sees(job.id, 'tool.ended');
    proxy.setDown(false);
    await page.getByText('Step 2').waitFor();
    expect(await page.getByText('echo in-the-dark').count()).toBe(1);
    expect(await page.getByText('The connection is lost').count()).toBe(0);

    await page.evaluate(HIDE);
    await until(() => proxy.streams.length === 0);
    await page.evaluate(SHOW);
    await until(() => proxy.streams.length === 2);

    // Four visible tabs that each held their streams would need eight of the six connections.
    const tabs = [page];
    while (tabs.length < 4) {
      const tab = await visitor.context.newPage();
      await visitor.go(`/jobs/${job.id}`, tab);
      await tab.getByText('Step 2').waitFor();
      tabs.push(tab);
    }
    last.open();
    for (const tab of tabs.toReversed()) {
      await tab.evaluate("dispatchEvent(new Event('focus'))");
      await tab.getByRole('status').getByText('Completed').waitFor();
    }
  },
};
