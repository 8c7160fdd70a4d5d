import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cleanUp, scratchFolder } from '../../test/support/basics.js';
import { readChannelLogin, writeChannelLogin } from './channel-logins.js';
import { loadSettings } from './load.js';

afterAll(cleanUp);

function load(channels) {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, 'errand.yaml'), `channels:\n  ${channels}\n`);
  return loadSettings({ flags: {}, env: { IDS: '12' }, cwd }).channels;
}

const TELEGRAM = 'type: telegram, key: home, token: "1:hush"';

test('senders may be numbers, variables or anyone', () => {
  expect(load(`a: { ${TELEGRAM}, allow: [4711, '\${IDS}'] }`).a.allow).toEqual(['4711', '12']);
  expect(load(`a: { type: wechat, key: home, allow: '*' }`).a.allow).toEqual(['*']);
});

test.each([
  [`a: { ${TELEGRAM} }`, /:2: channels.a.allow: /],
  [`a: { ${TELEGRAM}, allow: ['@ann'] }`, /allow.*must be a user's number/],
  [`a: { type: slack, key: home }`, /must be telegram or wechat/],
  [
    `a: { type: telegram, key: home, allow: [], token: hush }`,
    /token: must be a bot's token(?!.*hush)/,
  ],
  [
    `a: { ${TELEGRAM}, allow: [] }\n  b: { ${TELEGRAM}, allow: [] }`,
    /:3: channels.b.token: is also that of a/,
  ],
])('%s is refused', (channels, message) => {
  expect(() => load(channels)).toThrow(message);
});

test('a login is private, and encrypted where there is a password', async () => {
  const data = scratchFolder();
  const place = (password) => ({ data, variable: () => password });
  const file = join(data, 'channels/wx.json');
  await expect(readChannelLogin(place(), 'wx')).rejects.toThrow('Run errand channel login wx.');
  await writeChannelLogin(place('open'), 'wx', 'hush');
  expect(readFileSync(file, 'utf8')).not.toContain('hush');
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(await readChannelLogin(place('open'), 'wx')).toBe('hush');
  await expect(readChannelLogin(place(), 'wx')).rejects.toThrow('ERRAND_SECRET_PASSWORD');
  writeFileSync(file, '{"format":1,');
  await expect(readChannelLogin(place(), 'wx')).rejects.toThrow('is damaged');
});
