import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { loadSettings } from '#config';
import { cleanUp, scratchFolder } from '../../../../test/support/basics.js';
import { convertConfig } from './config.js';
import { findInstallation } from './installation.js';
import { Report } from './report.js';

afterAll(cleanUp);

function convert(settings, mcp = {}) {
  const folder = scratchFolder();
  mkdirSync(join(folder, 'tools'));
  const text = JSON.stringify({ workspace: '.', model: 'gemma', ...settings });
  writeFileSync(join(folder, 'settings.json'), typeof settings === 'string' ? settings : text);
  writeFileSync(join(folder, 'agent.txt'), 'Be kind.');
  writeFileSync(join(folder, 'tools/mcp_tools.json'), JSON.stringify(mcp));
  const report = new Report();
  const files = convertConfig(findInstallation(folder), 'admin', report);
  writeFileSync(join(folder, 'errand.yaml'), files.get('errand.yaml'));
  const loaded = loadSettings({ flags: {}, env: {}, cwd: folder });
  return { folder, report, loaded, agent: parse(files.get('agents/default.yaml')) };
}

test.each([
  ['http://models.example', 'http://models.example/v1'],
  ['https://models.example/v1/', 'https://models.example/v1'],
  ['models.example:11434', 'http://models.example:11434/v1'],
])("an earlier version's server_address %s becomes %s", (server_address, url) => {
  expect(convert({ server_address }).loaded.providers).toEqual({ default: { url } });
});

test('MCP servers keep their values word for word, and their tools their switches', () => {
  const env = { TOKEN: 'a${b}$${c}', PIN: '0123', PEM: 'one\n\n# two\n' };
  const { folder, report, loaded, agent } = convert(
    { server_address: 'models.example' },
    {
      servers: [
        { name: 'my files', command: 'npx', args: ['-y', 'files'], env, url: '' },
        { name: '地图', url: 'https://maps.example/mcp', command: '' },
        { name: 'broken' },
      ],
      tools: [
        { name: 'ls', server: 'my files', tool: 'list.dir' },
        { name: 'route', server: '地图', tool: 'route', enabled: false },
      ],
    },
  );
  expect(loaded.mcp).toMatchObject({
    'my-files': { command: 'npx', args: ['-y', 'files'], env, cwd: folder },
    server: { url: 'https://maps.example/mcp' },
  });
  expect(agent.approvals).toEqual({ 'mcp_my-files_list_dir': 'allow', mcp_server_route: 'deny' });
  expect(report.leftOut[0]).toMatch(/^Server 3 .*needs a url or a command/);
});

test.each([
  ['{\n"model": "a"\n"prompt": "b"}', /settings\.json:3: not valid JSON/],
  [{ model: undefined }, /settings\.json: model/],
  [{ workspace: 'D:\\agent\\workspace' }, /--workspace/],
  [{ prompt: 'gone.txt' }, /gone\.txt: there is no such file/],
  [{ providers: [{ id: 'a', server_address: 'ftp://models.example' }] }, /current provider.*http/s],
])('%j is refused with its cause', (settings, message) => {
  expect(() => convert(settings)).toThrow(message);
});
