// The routes of a response.
import { z } from 'zod';
import { hasEnded } from '#protocol';
import type { Door } from '../door/index.js';
import { ifMissing, noResponse } from './errors.js';
import { followStretch, readStretch, streamFrames, type Target, waitForEnd } from './follow.js';
import { readQuery, sendJson } from './http.js';
import { parseId } from './ids.js';
import { createFramer, frameResponse, toNewResponse, toResponse } from './response.js';
import { readResponsesRequest, ResponsesRequest } from './responses-request.js';
import { startStretch } from './start.js';
import { loadTerms } from './terms.js';

/** How long a deletion waits for the job that it has cancelled. */
const STOP_SECONDS = 30;

const RetrieveQuery = z.object({
  stream: z.stringbool().default(false),
  starting_after: z
    .string()
    .regex(/^\d{1,9}$/, 'must be a sequence_number')
    .transform(Number)
    .default(-1),
});

/** `POST /responses`. */
export async function createResponse(door: Door): Promise<void> {
  const { target, stream, background } = await submit(door);
  if (stream) return streamResponse(door, target, { cancels: !background, startingAfter: -1 });
  const following = await followStretch(door, target, { cancels: !background });
  const body = background
    ? toNewResponse(following.stretch, target.terms, 'queued')
    : toResponse(await waitForEnd(door, following), target.terms);
  sendJson(door.response, body);
}

/** This is apart from the wait, so that the body is not held for as long. */
async function submit(
  door: Door,
): Promise<{ target: Target; stream: boolean; background: boolean }> {
  const body = await door.readJson(ResponsesRequest);
  const ask = readResponsesRequest(body);
  const { terms, ...position } = await startStretch(door, ask);
  const background = Boolean(body.background);
  // A request that goes on with a job is not stored, so only this answer can repeat its fields.
  const echo = { ...terms.echo, background, ...(body.metadata && { metadata: body.metadata }) };
  return {
    target: { ...position, terms: { ...terms, echo } },
    stream: Boolean(body.stream),
    background,
  };
}

async function streamResponse(
  door: Door,
  target: Target,
  { cancels, startingAfter }: { cancels: boolean; startingAfter: number },
): Promise<void> {
  const following = await followStretch(door, target, { cancels });
  const frame = createFramer(startingAfter);
  // OpenAI has an error's fields in the event, and Open Responses has them in `error`.
  return streamFrames(door, frameResponse(following, target.terms, frame), (error) =>
    frame({ ...error, type: 'error', error }),
  );
}

async function findResponse(door: Door, id: string): Promise<Target> {
  const position = parseId(id, 'resp');
  if (!position) throw noResponse();
  return { ...position, terms: await loadTerms(door, 'responses', position.job) };
}

/** `GET /responses/{id}`. */
export async function getResponse(door: Door, id: string): Promise<void> {
  const { stream, starting_after: startingAfter } = readQuery(door.request, RetrieveQuery);
  const target = await findResponse(door, id);
  if (stream) return streamResponse(door, target, { cancels: false, startingAfter });
  sendJson(door.response, toResponse(await readStretch(door, target), target.terms));
}

/** `POST /responses/{id}/cancel`. It also stops a job that waits for this response's answers. */
export async function cancelResponse(door: Door, id: string): Promise<void> {
  const target = await findResponse(door, id);
  const { end } = await readStretch(door, target);
  if (!end) await door.errand.jobs.cancel(target.job);
  sendJson(door.response, toResponse(await readStretch(door, target), target.terms));
}

/** `DELETE /responses/{id}`. The job goes, and with it every response that it has given. */
export async function deleteResponse(door: Door, id: string): Promise<void> {
  const { jobs } = door.errand;
  const { job } = await readStretch(door, await findResponse(door, id));
  const remove = async (): Promise<void> => {
    if (!hasEnded((await jobs.cancel(job)).status))
      await jobs.wait(job, { until: 'ended', seconds: STOP_SECONDS });
    await jobs.delete(job);
  };
  await remove().catch(ifMissing(noResponse()));
  sendJson(door.response, { id, object: 'response', deleted: true });
}
