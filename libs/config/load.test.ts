import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { cleanUp, scratchFolder } from '../../test/support/basics.js';
import { ConfigError, hashSecret, ensureAdminKey, loadSettings } from './index.js';

afterAll(cleanUp);

function load({ files = {}, env = {}, flags = {} }) {
  const cwd = scratchFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), content);
  }
  return { cwd, ...loadSettings({ flags, env, cwd }) };
}

test('a flag beats a variable, which beats .env, the file and the default', () => {
  const files = {
    'errand.yaml': 'port: 1\nconcurrency: 1\nmodel: a\nretention: 2h',
    '.env': 'ERRAND_PORT=2\nERRAND_CONCURRENCY=2\nERRAND_MODEL=b',
  };
  expect(
    load({
      files,
      env: { ERRAND_PORT: '3', ERRAND_CONCURRENCY: '3', ERRAND_HOST: '' },
      flags: { port: '4' },
    }),
  ).toMatchObject({
    port: 4,
    concurrency: 3,
    model: 'b',
    retention: 7200,
    host: '127.0.0.1',
  });
});

const YAML =
  '# mine\nsandbox:\n  memory_mb: ${MB}\n  read_only:\nkeys:\n  ci: { secrets: ["${CI}"], max_running: 8 }\n';

test.each([
  ['plain', (text) => text],
  ['with a byte order mark and CRLF', (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`],
  ['in UTF-16', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le')],
])('files saved %s are read', (_, save) => {
  const files = {
    'errand.yaml': save(YAML),
    '.env': save('MB=600\nexport CI="a#b" # note\nERRAND_MODEL_KEY_FILE=key'),
    key: save('sk-1\n'),
  };
  expect(load({ files })).toMatchObject({
    model_key: 'sk-1',
    confinement: { memoryMb: 600, readOnly: [] },
    keys: [{ name: 'ci', digests: [hashSecret('a#b')], max_running: 8, admin: false }],
  });
});

test('paths count from the file that names them', () => {
  const settings = load({
    files: { 'etc/e.yaml': 'data: d\nsandbox: { read_only: [jdk] }', 'etc/jdk/x': '' },
    flags: { config: 'etc/e.yaml' },
  });
  expect([settings.data, settings.confinement.readOnly]).toEqual([
    join(settings.cwd, 'etc/d'),
    [join(settings.cwd, 'etc/jdk')],
  ]);
});

test('the public URL keeps its path, and has nothing after it', () => {
  const read = (url) => load({ env: { ERRAND_PUBLIC_URL: url } }).public_url;
  expect(read('HTTPS://Errand.example.com:443/')).toBe('https://errand.example.com');
  expect(read('http://example.com:8080/errand/')).toBe('http://example.com:8080/errand');
  expect(() => read('example.com')).toThrow('ERRAND_PUBLIC_URL: must be an http or https URL');
  expect(() => read('https://example.com/?a=1')).toThrow('ERRAND_PUBLIC_URL: must have no user');
});

test('a key can have several secrets, from the file and the variable', () => {
  const files = { 'errand.yaml': `keys:\n  ci: { secrets: ["${hashSecret('old')}"] }` };
  expect(load({ files, env: { ERRAND_API_KEYS: 'ci:new, admin:a:b,bare' } }).keys).toMatchObject([
    { name: 'ci', digests: [hashSecret('old'), hashSecret('new')] },
    { name: 'admin', digests: [hashSecret('a:b')], admin: true },
    { name: 'default', digests: [hashSecret('bare')] },
  ]);
});

test("CSAgent's variables are aliases, and Albert's key alone selects Albert", () => {
  expect(load({ env: { ALBERT_API_KEY: 'k' } })).toMatchObject({
    model_url: expect.stringContaining('albert'),

    model_key: 'k',
  });
  const elsewhere = load({
    env: { ALBERT_API_KEY: 'k', CSAGENT_ENDPOINT: 'http://localhost:1/v1/', CSAGENT_API_KEY: 's' },
  });
  expect([elsewhere.model_url, elsewhere.model, elsewhere.keys[0].name]).toEqual([
    'http://localhost:1/v1',
    undefined,
    'default',
  ]);
});

const yaml = (text) => ({ files: { 'errand.yaml': text } });

test.each([
  [{ env: { ERRAND_PORT: 'http' } }, /^ERRAND_PORT: must be a whole number from 0 to 65535/],
  [{ flags: { sandbox: 'docker' } }, /^--sandbox: must be one of bwrap, none/],
  [{ env: { ERRAND_RETENTION: '1 week' } }, /^ERRAND_RETENTION: must be a time/],
  [{ env: { ERRAND_MODEL_URL: 'localhost:8080' } }, /^ERRAND_MODEL_URL: must be an http/],
  [{ env: { ERRAND_REDIS_URL: 'localhost:6379' } }, /^ERRAND_REDIS_URL: must be a redis/],
  [{ env: { ERRAND_REDIS_URL: 'redis+sentinel://a:1,b:2' } }, /^ERRAND_REDIS_URL: must be/],
  [{ env: { ERRAND_REDIS_REPLICAS: '1' } }, /^ERRAND_REDIS_REPLICAS: needs ERRAND_REDIS_URL/],
  [{ env: { ERRAND_API_KEYS: 'a:x,b:' } }, /entry 2/],
  [{ env: { ERRAND_API_KEYS: 'a:x,b:x' } }, /a and b have the same secret/],
  [{ env: { ERRAND_API_KEYS: ',' } }, /holds no key/],
  [{ env: { ERRAND_MODEL_KEY: 'a', ERRAND_MODEL_KEY_FILE: 'b' } }, /not both/],
  [{ env: { ERRAND_CONFIG: 'nope.yaml' } }, /nope\.yaml: there is no such file/],
  [{ env: { ERRAND_SEARCH_URL: 'localhost' } }, /ERRAND_SEARCH_URL: must be an http/],
  [yaml('port: 1\nsandbox:\n  memory: 1'), /errand\.yaml:3: sandbox\.memory: unknown field/],
  [yaml('\nport: x'), /errand\.yaml:2: port: must be/],
  [yaml('port: 1\nport: 2'), /errand\.yaml:2: /],
  [yaml('keys:\n  a:\n    secrets: ["${NOPE}"]'), /errand\.yaml:3: the variable NOPE is not set/],
  [yaml('keys:\n  a: { max_running: 1 }'), /keys\.a has no secret/],
  [yaml('sandbox: { read_only: [/] }'), /of its own/],
])('%j is refused with its cause', (sources, message) => {
  expect(() => load(sources)).toThrow(message);
  expect(() => load(sources)).toThrow(ConfigError);
});

test('a mistyped variable is warned about', () => {
  expect(load({ env: { ERRAND_MODLE: 'x' } }).warnings).toEqual([
    expect.stringContaining('ERRAND_MODLE'),
  ]);
});

test('the variables that Kubernetes sets for Services are no settings, but can be referred to', () => {
  const links = ['ERRAND', 'ERRAND_METRICS', 'ERRAND_REDIS'].flatMap((service) => [
    [`${service}_PORT`, 'tcp://10.0.0.1:80'],
    [`${service}_PORT_80_TCP`, 'tcp://10.0.0.1:80'],
    [`${service}_PORT_80_TCP_ADDR`, '10.0.0.1'],
    [`${service}_SERVICE_HOST`, '10.0.0.1'],
    [`${service}_SERVICE_PORT_HTTP`, '80'],
  ]);
  const url = 'redis+sentinel://${ERRAND_REDIS_SERVICE_HOST}/main';
  expect(
    load({ env: Object.fromEntries(links), ...yaml(`port: 81\nredis_url: ${url}`) }),
  ).toMatchObject({
    port: 81,
    redis_url: 'redis+sentinel://10.0.0.1/main',
    warnings: [],
  });
});

test('the generated key stays the same for a data folder', () => {
  const folder = scratchFolder();
  expect(ensureAdminKey(folder).secret).toBe(ensureAdminKey(folder).secret);
  expect(ensureAdminKey(folder).secret).not.toBe(ensureAdminKey(scratchFolder()).secret);
});

test("a provider keeps its headers and its URL's query, and a variable sets its API", () => {
  const url = 'https://a.test/openai/v1/responses/?api-version=1&next=/';
  const files = {
    'errand.yaml': `providers: { default: { url: '${url}', headers: { api-key: k } } }`,
  };
  expect(load({ files, env: { ERRAND_MODEL_API: 'responses' } }).providers.default).toEqual({
    url: 'https://a.test/openai/v1?api-version=1&next=/',
    headers: { 'api-key': 'k' },
    api: 'responses',
  });
});

test.each([
  ['api: claude', /api: must be one of chat, responses, anthropic/],
  ['headers: { Content-Length: 1 }', /Content-Length.*is set by errand/],
  ['headers: { a: "b\\nc" }', /must be printable ASCII on one line/],
])('a provider with %s is refused', (field, message) => {
  const files = { 'errand.yaml': `providers: { p: { url: 'http://a.test/v1', ${field} } }` };
  expect(() => load({ files })).toThrow(message);
});
