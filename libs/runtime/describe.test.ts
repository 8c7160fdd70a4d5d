import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { loadSettings, watchConfig } from '#config';
import { cleanUp, scratchFolder } from '../../test/support/basics.js';
import { describeAgent, describeConfig } from './describe.js';

afterAll(cleanUp);

const FILES = {
  'errand.yaml': {
    search_url: 'http://localhost:1/SECRET',
    keys: { ci: { secrets: ['SECRET'] } },
    providers: {
      paid: {
        url: 'https://models.example.com/SECRET/v1?sig=SECRET',
        key: 'SECRET',
        headers: { Team: 'SECRET' },
      },
    },
    models: {
      big: { provider: 'paid', options: { user: 'SECRET' }, price: { input: 1, output: 2 } },
    },
    mcp: {
      docs: { url: 'https://docs.example.com/SECRET', headers: { Authorization: 'SECRET' } },
      db: { command: 'SECRET', args: ['SECRET'], env: { TOKEN: 'SECRET' }, approval: 'deny' },
    },
  },
  'agents/narrow.yaml': {
    instructions: 'SECRET',
    env: { TOKEN: 'SECRET' },
    setup: { command: 'echo SECRET' },
    tools: ['sh', 'run_terminal', 'fetch_url', 'draw', 'delegate', 'mcp_docs_find'],
    approvals: { sh: 'ask', draw: 'deny' },
    limits: { command_seconds: 7 },
  },
  'tools/tools.json': [
    { name: 'draw', description: 'Draws.' },
    { name: 'off', description: 'Is disabled.', enabled: false },
    { name: 'lost', description: 'Has no program.' },
  ],
  'tools/draw/run.py': '',
  'tools/off/run.py': '',
};

const cwd = scratchFolder();
for (const [path, content] of Object.entries(FILES)) {
  mkdirSync(dirname(join(cwd, path)), { recursive: true });
  writeFileSync(join(cwd, path), JSON.stringify(content));
}
const sources = { flags: {}, env: { ERRAND_REDIS_URL: 'redis://:SECRET@localhost:1' }, cwd };
const config = watchConfig(sources, loadSettings(sources), () => undefined);

const toolsOf = (name, place) => describeAgent(config, {}, name, place).tools;

test('an agent has the tools that its jobs could call, each with its approval', () => {
  expect(toolsOf('narrow', 'service')).toMatchObject([
    { name: 'delegate', approval: 'allow' },
    { name: 'draw', source: 'folder', description: 'Draws.', approval: 'deny' },
    { name: 'run_terminal', approval: 'ask' },
    { name: 'sh', kind: 'execute', approval: 'ask', description: expect.stringMatching(/max 7\b/) },
  ]);
  expect(toolsOf('narrow', 'local').map(({ name }) => name)).not.toContain('delegate');
  const all = toolsOf('default', 'service').map(({ name }) => name);
  expect(all).toEqual(expect.arrayContaining(['read_file', 'web_search', 'draw']));
  expect(all.filter((name) => /^(off|lost|delegate|fetch_url)$/.test(name))).toEqual([]);
});

test('an agent has the MCP servers that it may use a tool of', () => {
  expect(describeAgent(config, {}, 'narrow', 'service').mcp_servers).toEqual([
    { name: 'docs', transport: 'http', scope: 'key', tool_prefix: 'mcp_docs_', approval: 'ask' },
  ]);
  expect(describeAgent(config, {}, 'default', 'service').mcp_servers).toMatchObject([
    { name: 'docs' },
    { name: 'db', transport: 'stdio', approval: 'deny' },
  ]);
});

test('no secret is shown, wherever it was put', () => {
  const shown = describeConfig(config.settings(), 'service');
  expect(shown).toMatchObject({
    settings: { sandbox: 'bwrap', retention: 604_800 },
    providers: [{ name: 'paid', origin: 'https://models.example.com', has_key: true }],
    models: [{ name: 'big', provider: 'paid', price: { input: 1, output: 2 } }],
  });
  const agents = ['narrow', 'default'].map((name) => describeAgent(config, {}, name, 'service'));
  expect(JSON.stringify([shown, agents])).not.toContain('SECRET');
});
