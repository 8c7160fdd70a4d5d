// A job's request, without its secrets, is the private part of its first event. So it reaches the
// archive with the log, and a small one costs no file and no write of its own.
import { z } from 'zod';
import { keepRequest, type KeptRequest } from '#agent';
import { type InputFile, JobInput, JsonObject, Limits } from '#protocol';
import type { Store } from '../store.js';
import { Files, loadStashed, ON_DISK } from './inputs.js';
import { parseStored } from './stored.js';

/** Has the request if it is too large for the event. */
export const REQUEST_FILE = 'request.json';

/** It lacks the prompt, which the job has, and any files or images that have a file of their own. */
export const PackedRequest = z.object({ fields: JsonObject, erased: z.array(z.string()) });
export type PackedRequest = z.infer<typeof PackedRequest>;

const FirstEntry = z.object({
  private: z.object({ request: z.union([z.literal(ON_DISK), PackedRequest]) }).optional(),
});

const DEFAULT_LIMITS = new Map(Object.entries(Limits.parse({})));

export function packRequest(
  { fields, erased }: KeptRequest,
  onDisk: { files: boolean; images: boolean },
): PackedRequest {
  const { prompt: _, files, images, ...rest } = fields;
  return {
    fields: { ...rest, ...(!onDisk.files && { files }), ...(!onDisk.images && { images }) },
    erased,
  };
}

/** Gives undefined for a job that the first release accepted. */
export function findPacked(
  job: string,
  firstEntry: string,
): PackedRequest | typeof ON_DISK | undefined {
  return parseStored(FirstEntry, firstEntry, job, 'log.jsonl').private?.request;
}

/** The request that would give this input, for a job that has none of its own. */
export function deriveRequest(given: JobInput, files: InputFile[]): KeptRequest {
  const { grant: _, traceparent: _span, ...input } = given;
  // Setting a limit to its default is not the same as leaving it out.
  const set = Object.entries(input.limits).filter(
    ([name, value]) => value !== DEFAULT_LIMITS.get(name),
  );
  const request = { ...input, files, limits: Object.fromEntries(set) };
  return keepRequest(request);
}

/** The request of a job that the first release accepted. Undefined once the job is archived. */
export async function rebuildRequest(store: Store, id: string): Promise<PackedRequest | undefined> {
  const reply = await store.call('get-job', { job: id });
  if (reply.verdict === 'missing' || 'events' in reply.view.record) return undefined;
  const { record } = reply.view;
  const onDisk = { files: record.files === ON_DISK, images: record.has_images !== undefined };
  const input = await loadStashed(store, { id, record }, 'input', JobInput);
  const files = onDisk.files ? [] : await loadStashed(store, { id, record }, 'files', Files);
  const { fields, erased } = deriveRequest(input, files);
  const session = record.session_name === record.session ? undefined : record.session_name;
  return packRequest({ fields: { ...fields, session, webhook: record.webhook }, erased }, onDisk);
}
