import { z } from 'zod';
import { hasCode, HistoryTurn, JsonObject, Origin } from '#protocol';
import type { Door } from '../door/index.js';
import type { Api } from './ask.js';
import { noResponse } from './errors.js';

/** The `protocol` of a job's `origin`. */
export const PROTOCOLS = { responses: 'openai-responses', chat: 'openai-chat' } as const;

/** What has to be known of a job's request to show the job. */
export interface Terms {
  api: Api;
  agent: string;
  /** The names of the caller's tools. */
  functions: string[];
  hasSchema: boolean;
  echo: JsonObject;
}

const JobRequest = z.object({
  agent: z.string(),
  prompt: z.string(),
  history: z.array(HistoryTurn).default([]),
  extra_instructions: z.string().default(''),
  caller_tools: z.array(z.object({ name: z.string() })).default([]),
  result_schema: JsonObject.optional(),
  origin: Origin,
});
export type JobRequest = z.infer<typeof JobRequest>;

/** A job that came by another door is not found, since its log would be cut in other places. */
export async function loadRequest(door: Door, api: Api, job: string): Promise<JobRequest> {
  await door.reserve('page');
  const shown = await door.errand.jobs.request(job).catch((error: unknown) => {
    throw hasCode(error, 'not_found', 'conflict') ? noResponse() : error;
  });
  const { data } = JobRequest.safeParse(shown);
  if (data?.origin.protocol !== PROTOCOLS[api]) throw noResponse();
  return data;
}

export function toTerms(
  api: Api,
  request: Pick<JobRequest, 'agent' | 'caller_tools' | 'result_schema' | 'origin'>,
): Terms {
  return {
    api,
    agent: request.agent,
    functions: request.caller_tools.map(({ name }) => name),
    hasSchema: request.result_schema !== undefined,
    echo: request.origin.request,
  };
}

export async function loadTerms(door: Door, api: Api, job: string): Promise<Terms> {
  return toTerms(api, await loadRequest(door, api, job));
}
