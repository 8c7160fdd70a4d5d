// The form for a new job, as typed, and the request that it stands for.
import { errorMessage, parseJsonOrThrow } from '#base';
import { type InputFile, JobRequest, parseRequest, Refusal } from '#protocol';

/** As base64 they have to fit in a request of 32 MB. */
export const MAX_FILES_BYTES = 20 * 2 ** 20;

/** Its fields are named as the API names them in a refusal. */
export const EMPTY_DRAFT = {
  prompt: '',
  agent: '',
  model: '',
  session: '',
  approvals: '',
  'repo.url': '',
  'repo.ref': '',
  'repo.token': '',
  'push.branch': '',
  'push.pull_request': '',
  'setup.command': '',
  'check.command': '',
  'check.protect': '',
  result_schema: '',
  'limits.steps': '',
  'limits.usd': '',
};
export type Draft = typeof EMPTY_DRAFT;

/** Throws a refusal whose `param` names the field at fault. */
export function toRequest(draft: Draft, files: InputFile[]): JobRequest {
  const text = (name: keyof Draft): string | undefined => draft[name].trim() || undefined;
  const number = (name: keyof Draft): number | undefined =>
    text(name) ? Number(text(name)) : undefined;
  return parseRequest(JobRequest, {
    prompt: draft.prompt,
    agent: text('agent'),
    model: text('model'),
    session: text('session'),
    approvals: draft.approvals ? { '*': draft.approvals } : undefined,
    repo: unlessEmpty({ url: text('repo.url'), ref: text('repo.ref'), token: text('repo.token') }),
    push: unlessEmpty({
      branch: text('push.branch'),
      pull_request: text('push.pull_request') && {},
    }),
    setup: unlessEmpty({ command: text('setup.command') }),
    check: unlessEmpty({
      command: text('check.command'),
      protect: text('check.protect')
        ?.split('\n')
        .map((glob) => glob.trim())
        .filter(Boolean),
    }),
    result_schema: readSchema(text('result_schema')),
    limits: unlessEmpty({ steps: number('limits.steps'), usd: number('limits.usd') }),
    files,
  });
}

/** A group with one field filled in is sent, so that what it lacks is refused and not passed over. */
function unlessEmpty(fields: Record<string, unknown>): object | undefined {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

function readSchema(json: string | undefined): unknown {
  try {
    return json && parseJsonOrThrow(json);
  } catch (error) {
    throw new Refusal('invalid_request', errorMessage(error), 'result_schema');
  }
}
