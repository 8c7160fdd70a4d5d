// Finds or makes the job that answers a request.
import { ErrandError, hasCode } from '#protocol';
import type { Door } from '../door/index.js';
import type { Ask } from './ask.js';
import { invalid } from './errors.js';
import type { Target } from './follow.js';
import { requireAgent } from './models.js';
import { INPUT_FIELD, type Placement, toJobRequest } from './new-job.js';
import { placeJob } from './placement.js';
import { resolveReferences } from './references.js';
import { resumeJob } from './resume.js';
import { type Attempt, describeAttempt, findEarlierJob } from './retries.js';
import { loadTerms, toTerms } from './terms.js';

export async function startStretch(door: Door, ask: Ask): Promise<Target> {
  const target = await findOrStart(door, ask, describeAttempt(door, ask));
  door.response.setHeader('Location', `/v1/jobs/${target.job}`);
  return target;
}

async function findOrStart(door: Door, ask: Ask, attempt: Attempt): Promise<Target> {
  const job = await findEarlierJob(door, attempt);
  if (job) return { job, after: 0, terms: await loadTerms(door, ask.api, job) };
  const resumed = await resumeJob(door, ask, attempt);
  if (resumed && 'job' in resumed) return resumed;
  return createJob(door, ask, resumed ?? (await placeJob(door, ask)), attempt);
}

async function createJob(
  door: Door,
  ask: Ask,
  placement: Placement,
  { label, idempotencyKey }: Attempt,
): Promise<Target> {
  const entries = await resolveReferences(door, placement.entries);
  const request = toJobRequest(ask, { ...placement, entries }, label);
  try {
    const { id } = await door.errand.jobs.create(request, { idempotencyKey });
    return { job: id, after: 0, terms: toTerms(ask.api, request) };
  } catch (error) {
    if (!(error instanceof ErrandError)) throw error;
    if (error.param === 'agent') await requireAgent(door, ask.agent);
    if (ask.previous && error.param === 'session' && hasCode(error, 'conflict'))
      throw invalid('previous_response_id', 'another response follows it already');
    throw renameField(error, ask);
  }
}

/** A refusal names a field of the job, and the caller knows only the fields that it sent. */
function renameField(error: ErrandError, { api }: Ask): ErrandError {
  const { code, message, status, param, retryAfterSeconds } = error;
  const [field] = /^[a-z_]+/.exec(param ?? '') ?? [];
  if (param === undefined || field === undefined) return error;
  const names: Record<string, string> = {
    agent: 'model',
    prompt: INPUT_FIELD[api],
    history: INPUT_FIELD[api],
    images: INPUT_FIELD[api],
    files: INPUT_FIELD[api],
    extra_instructions: api === 'chat' ? 'messages' : 'instructions',
    caller_tools: 'tools',
    origin: 'tools',
    result_schema: api === 'chat' ? 'response_format' : 'text.format',
  };
  const name = names[field];
  const renamed = name ? `${name}: the job's ${message}` : message.replace(param, 'errand.$&');
  const details = { status, retryAfterSeconds, param: name ?? `errand.${param}` };
  return new ErrandError(code, renamed, details);
}
