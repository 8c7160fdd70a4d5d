import { ErrandError, explainFailure, hasCode, Refusal } from '#protocol';
import { sendRefusal } from '../door/http.js';
import type { Refuse } from '../door/index.js';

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
function chooseStatus(status: number): number {
  return status === 409 || status === 501 ? 400 : status;
}

function chooseType(thrown: unknown, status: number): string {
  if (thrown instanceof JobFailure || status >= 500) return 'server_error';
  return status === 429 ? 'rate_limit_error' : 'invalid_request_error';
}

/** Puts a failure, as `explainFailure` has it, in OpenAI's terms. */
export function toApiError(
  thrown: unknown,
  { status, error }: ReturnType<typeof explainFailure>,
): ApiError {
  const { message, param = null } = error;
  const code = status === 401 ? 'invalid_api_key' : error.code;
  return { message, type: chooseType(thrown, chooseStatus(status)), param, code };
}

/** A client that obeyed a longer `Retry-After`, such as a daily cap's, would seem to hang. */
const MAX_RETRY_SECONDS = 60;

export const refuse: Refuse = (request, response, thrown, report) =>
  sendRefusal(request, response, () => {
    const failure = explainFailure(thrown, report);
    const { status, headers } = failure;
    if (Number(headers['Retry-After']) > MAX_RETRY_SECONDS) headers['X-Should-Retry'] = 'false';
    return { status: chooseStatus(status), headers, body: { error: toApiError(thrown, failure) } };
  });
