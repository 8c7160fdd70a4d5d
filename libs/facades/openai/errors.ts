import { ErrandError, explainFailure, hasCode, Refusal } from '#protocol';
import type { Refuse } from '../door/index.js';
import { sendJson } from './http.js';

/** OpenAI's error object. */
export interface ApiError {
  message: string;
  type: string;
  param: string | null;
  code: string;
}

/** A job that failed or was cancelled. Clients retry a 5xx, and would run it again. */
export class JobFailure extends ErrandError {
  constructor({ code, message }: Pick<ApiError, 'code' | 'message'>) {
    super(code, message, { status: 400 });
  }
}

export function invalid(param: string, why: string, code = 'invalid_request'): ErrandError {
  return new ErrandError(code, `${param}: ${why}`, { status: 400, param });
}

export function noResponse(): Refusal {
  return new Refusal('not_found', 'There is no such response.');
}

/** For `catch`: says what was not found in OpenAI's terms, and passes any other error on. */
export function ifMissing(error: Error): (thrown: unknown) => never {
  return (thrown) => {
    throw hasCode(thrown, 'not_found') ? error : thrown;
  };
}

/** Clients retry these two statuses, though the same request can only be refused again. */
const FINAL_STATUSES = new Set([409, 501]);

function chooseType(thrown: unknown, status: number): string {
  if (thrown instanceof JobFailure || status >= 500) return 'server_error';
  return status === 429 ? 'rate_limit_error' : 'invalid_request_error';
}

export function describeError(
  thrown: unknown,
  report: (error: unknown) => void,
): { status: number; headers: Record<string, string>; error: ApiError } {
  const { headers, error, ...failure } = explainFailure(thrown, report);
  const status = FINAL_STATUSES.has(failure.status) ? 400 : failure.status;
  const { message, param = null } = error;
  const code = status === 401 ? 'invalid_api_key' : error.code;
  return { status, headers, error: { message, type: chooseType(thrown, status), param, code } };
}

/** A client that obeyed a longer `Retry-After`, such as a daily cap's, would seem to hang. */
const MAX_RETRY_SECONDS = 60;

export const refuse: Refuse = (request, response, thrown, report) => {
  if (request.socket.destroyed) return;
  const { status, headers, error } = describeError(thrown, report);
  if (response.headersSent) return void response.destroy();
  // A client that is still sending would otherwise never read the answer.
  request.resume();
  response.setHeaders(new Map(Object.entries(headers)));
  if (Number(headers['Retry-After']) > MAX_RETRY_SECONDS)
    response.setHeader('X-Should-Retry', 'false');
  sendJson(response, { error }, status);
};
