import { expect, test } from '@jest/globals';
import { z } from 'zod';
import { CheckRequest, JobRequest } from '#protocol';
import { fingerprint } from './fingerprint.js';

const take = (request, schema = JobRequest) => fingerprint(schema.parse(request), schema);

// Commit 2163f47 stored these.
const STORED = [
  ['i3t9eugWz4RubHP6JVIWhR', { prompt: 'Hi' }],
  [
    'b7H3v2-fTzt_G_JWPDXeSu',
    {
      prompt: 'Hi',
      setup: { command: 'a' },
      check: { command: 'b', seconds: 5 },
      caller_tools: [{ name: 't', description: 'd' }],
    },
  ],
  [
    'Bw3PmRVQ5BIP7f-UUWp0lt',
    {
      prompt: 'Hi',
      agent: 'lead',
      session: 's',
      files: [{ path: 'a', content: 'é' }],
      limits: { steps: 3 },
      metadata: { b: '1', a: '2' },
      dry_run: true,
      if_busy: 'reject',
    },
  ],
];

const Later = JobRequest.extend({
  priority: z.int().default(0),
  agent: z.string().default('another'),
  check: CheckRequest.extend({ clean: z.boolean().default(false) }).optional(),
});

test.each(STORED)('%s still matches, also once fields and defaults change', (stored, request) => {
  expect(take(request)).toBe(stored);
  expect(take(request, Later)).toBe(stored);
});

test('the order of fields and a default that is spelled out make no other request', () => {
  expect(take({ metadata: { a: '1', b: '2' }, dry_run: false, prompt: 'Hi' })).toBe(
    take({ prompt: 'Hi', metadata: { b: '2', a: '1' } }),
  );
});

test('any other value does', () => {
  const changes = [
    {},
    { priority: 1 },
    { dry_run: true },
    { track_changes: false },
    { model_options: { seconds: 600 } },
    { check: { command: 'a' } },
    { check: { command: 'a', clean: true } },
    { check: { command: 'a', protect: ['b'] } },
  ];
  const all = changes.map((change) => take({ prompt: 'Hi', ...change }, Later));
  expect(new Set(all).size).toBe(changes.length);
});
