// The request of a job that comes from an ended one: a retry, or the follow-up of a message.
import { withoutNulls } from '#base';
import {
  type Job,
  type JobChanges,
  JobRequest,
  type JsonObject,
  type MessageRequest,
  parseRequest,
  Refusal,
} from '#protocol';
import type { KeptRequest } from './kept-request.js';

export interface Original extends KeptRequest {
  job: Job;
  /** Its session has not expired or been deleted. */
  hasSession: boolean;
}

/** The fields that only a job which makes its session can have. */
const SESSION_MADE = { history: undefined, from_session: undefined };

export function retryRequest(original: Original, changes: JobChanges): JobRequest {
  const { fields, erased, hasSession } = original;
  const { session = fields.session } = changes;
  const isInSameSession = hasSession && session === original.job.session;
  const request = applyChanges(
    { ...fields, ...(isInSameSession && SESSION_MADE), start_at: undefined, origin: undefined },
    changes,
  );
  requireSecrets(erased, fields, changes, { needsToken: true });
  return request;
}

export function followUpRequest(original: Original, message: MessageRequest): JobRequest {
  const { job, fields, erased, hasSession } = original;
  const { with: changes } = message;
  const { session = job.session } = changes;
  const isInSameSession = session === job.session;
  if (isInSameSession && !hasSession) {
    throw new Refusal('conflict', `The session ${session} has expired or been deleted.`);
  }
  // Writing the files or running the set-up again could undo the work that the message is about.
  const isPrepared = isInSameSession && job.steps > 0;
  const terms = {
    ...fields,
    ...(isInSameSession && SESSION_MADE),
    ...(isPrepared && { files: [], setup: undefined }),
    track_changes: fields.track_changes ?? (fields.files.length > 0 || undefined),
    if_busy: undefined,
    start_at: undefined,
    origin: undefined,
  };
  // A caller cannot know whether the set-up will run, so its variables are taken either way.
  const hasSpareSetup = isPrepared && !changes.setup?.command;
  const request = applyChanges(
    { ...terms, ...askAfter(original, message), session: job.session },
    hasSpareSetup ? { ...changes, setup: null } : changes,
  );
  const needsToken = !isPrepared || request.push !== undefined || request.repo?.sync === true;
  requireSecrets(erased, terms, changes, { needsToken });
  return request;
}

/** A session does not remember a prompt that the model never replied to, so that is asked again. */
function askAfter(
  { job, fields }: Original,
  { text, images }: MessageRequest,
): Pick<JobRequest, 'prompt' | 'images'> {
  if (job.steps > 1 || job.usage.output_tokens > 0) return { prompt: text, images };
  return { prompt: `${fields.prompt}\n\n${text}`, images: [...fields.images, ...images] };
}

type Replaceable = JsonObject & { repo?: JsonObject; setup?: JsonObject };

function applyChanges(fields: Replaceable, changes: JobChanges): JobRequest {
  const { repo, setup } = changes;
  const changed = {
    ...fields,
    ...changes,
    ...(repo && { repo: withoutNulls({ ...(!repo.url && fields.repo), ...repo }) }),
    ...(setup && { setup: withoutNulls({ ...(!setup.command && fields.setup), ...setup }) }),
  };
  return parseRequest(JobRequest, withoutNulls(changed));
}

/** Refuses a job that would silently lack a secret. Giving the field, even empty, settles it. */
function requireSecrets(
  erased: string[],
  fields: Replaceable,
  { env, repo, setup }: JobChanges,
  { needsToken }: { needsToken: boolean },
): void {
  const keepsRepo = repo !== null && (repo?.url ?? fields.repo?.url) === fields.repo?.url;
  const keepsSetup = setup !== null && fields.setup !== undefined;
  const lacking = Object.entries({
    env: env === undefined,
    'setup.env': keepsSetup && setup?.env === undefined,
    'repo.token': needsToken && keepsRepo && repo?.token === undefined,
  }).flatMap(([field, isLacking]) => (isLacking ? field : []));
  const missing = erased.filter((name) => lacking.some((field) => name.startsWith(field)));
  const first = lacking.find((field) => missing[0]?.startsWith(field));
  if (first === undefined) return;
  const message = `with: must have ${missing.join(', ')}, because errand keeps no secrets of an ended job`;
  throw new Refusal('invalid_request', message, `with.${first}`);
}
