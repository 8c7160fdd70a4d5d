import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { findBreaks } from './release/openapi.js';

const text = readFileSync(
  new URL('release/recorded/0.1.0-2163f47/openapi.json', import.meta.url),
  'utf8',
);

/** What an edit of a released document breaks. */
function findBreaksAfter(edit) {
  const document = JSON.parse(text);
  const { schemas } = document.components;
  edit({
    ...document,
    schemas,
    request: schemas.JobRequest.properties,
    job: schemas.Job.properties,
    list: document.paths['/v1/jobs'].get,
    query: (name) => document.paths['/v1/jobs'].get.parameters.find((one) => one.name === name),
    event: (type) => schemas.Event.oneOf.find((one) => one.properties.type.enum.includes(type)),
  });
  return findBreaks(JSON.parse(text), document);
}

test.each([
  ['GET /v1/usage is gone', ({ paths }) => delete paths['/v1/usage']],
  ['POST /v1/jobs 202 is gone', ({ paths }) => delete paths['/v1/jobs'].post.responses[202]],
  ['GET /v1/jobs is no longer jobs_list', ({ list }) => (list.operationId = 'list')],
  ['GET /v1/jobs no longer works with bearer', ({ list }) => list.security.pop()],
  [
    'The security scheme header has changed',
    ({ components }) => (components.securitySchemes.header.name = 'Key'),
  ],
  ['GET /v1/jobs parameters.query.limit is gone', ({ query }) => (query('limit').name = 'count')],
  [
    'GET /v1/jobs parameters.query.limit is now required',
    ({ query }) => (query('limit').required = true),
  ],
  [
    'GET /v1/jobs parameters.query.status has a tighter pattern',
    ({ query }) => (query('status').schema = { type: 'string', pattern: '^(queued|running)$' }),
  ],
  ['JobRequest.repo.ref is gone', ({ request }) => delete request.repo.properties.ref],
  ['JobRequest.model is now required', ({ schemas }) => schemas.JobRequest.required.push('model')],
  ['JobRequest.prompt has a tighter maxLength', ({ request }) => request.prompt.maxLength--],
  ['JobRequest.prompt has a tighter minLength', ({ request }) => (request.prompt.minLength = 2)],
  [
    'JobRequest.env.* has a tighter maxLength',
    ({ request }) => request.env.additionalProperties.maxLength--,
  ],
  [
    'JobRequest.images[] has a tighter format',
    ({ request }) => (request.images.items.format = 'uri'),
  ],
  [
    'JobRequest.limits.steps has a tighter minimum',
    ({ request }) => (request.limits.properties.steps.exclusiveMinimum = true),
  ],
  [
    'JobRequest.limits.usd was number and is integer',
    ({ request }) => (request.limits.properties.usd.type = 'integer'),
  ],
  [
    'JobRequest.session has a tighter pattern',
    ({ request }) => (request.session.pattern = request.session.pattern.replace('99', '98')),
  ],
  ['JobRequest.model has a tighter maxLength', ({ request }) => (request.model.maxLength = 199)],
  ['JobRequest.model has a tighter minLength', ({ request }) => (request.model.minLength = 2)],
  ['JobRequest.model has a tighter enum', ({ request }) => (request.model.enum = ['one'])],
  ['JobRequest.if_busy has lost "interrupt"', ({ request }) => request.if_busy.enum.pop()],
  ['JobRequest.dry_run has another default', ({ request }) => (request.dry_run.default = true)],
  ['Job.output is gone', ({ job }) => delete job.output],
  ['Job.steps was integer and is number', ({ job }) => (job.steps.type = 'number')],
  ['Job.agent can now be null', ({ job }) => (job.agent.nullable = true)],
  ['Job.ended_at is no longer always there', ({ schemas }) => schemas.Job.required.pop()],
  ['Job.status has lost "cancelled"', ({ job }) => job.status.enum.pop()],
  ['Job.created_at is no longer a date-time', ({ job }) => delete job.created_at.format],
  ['Event(warning) is gone', ({ event }) => (event('warning').properties.type.enum = ['notice'])],
  [
    'Event(text.delta).data.text is gone',
    ({ event }) => delete event('text.delta').properties.data.properties.text,
  ],
])('finds that %s', (sentence, edit) => {
  expect(findBreaksAfter(edit)).toEqual([sentence]);
});

test('additions and wider limits break nothing', () => {
  const breaks = findBreaksAfter(({ paths, schemas, request, job, list, query }) => {
    paths['/v1/more'] = { get: list };
    request.priority = { type: 'integer' };
    request.prompt.maxLength++;
    request.session = { type: 'string', minLength: 1, maxLength: 100 };
    request.model = { anyOf: [request.model, { type: 'array' }] };
    query('key').schema.pattern += '|^\\*$';
    query('status').schema = { type: 'string', pattern: '^[a-z,]+$' };
    job.pushed = { type: 'object', nullable: true };
    job.status.enum.push('paused');
    schemas.Job.required.push('pushed');
    schemas.Event.oneOf.unshift({ properties: { type: { enum: ['message.added'] } } });
  });
  expect(breaks).toEqual([]);
});
