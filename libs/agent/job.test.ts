import { expect, test } from '@jest/globals';
import { Job, JobInput } from '#protocol';
import { describeJob, fold, describeProgress } from './index.js';

test("a job shows its own fields, and nothing else of its request or its engine's record", () => {
  const repo = { url: 'https://git.example/a.git', token: 'secret-token' };
  const input = JobInput.parse({ prompt: 'Go.', model: 'm', repo, env: { A: 'secret-value' } });
  const facts = {
    id: 'job_1',
    status: 'queued',
    key: 'k',
    session: 's',
    parent: null,
    actions: [],
    child_actions: [],
    created_at: '2026-01-05T10:00:00.000Z',
    started_at: null,
    webhook: 'https://hooks.example/secret-path',
  };
  const job = describeJob(facts, input, describeProgress(fold([])));
  expect(Object.keys(job)).toEqual(Object.keys(Job.shape));
  expect(job).toMatchObject({ prompt: 'Go.', model: 'm', repo: null, steps: 0, ended_at: null });
  expect(JSON.stringify(job)).not.toContain('secret');
});
