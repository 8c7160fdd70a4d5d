// A failure in the form of either binding.
import {
  A2A_ERROR_CODE,
  A2AError,
  ERROR_INFO_TYPE,
  PushNotificationNotSupportedError,
  RequestMalformedError,
  restStatusFor,
  toJsonRpcError,
  toRestErrorBody,
} from '@a2a-js/sdk/errors';
import { ErrandError, explainFailure } from '#protocol';
import { type JsonAnswer, sendRefusal } from '../door/http.js';
import type { Refuse } from '../door/index.js';
import { SERVER_ERROR, UnreadableBody } from '../door/json-rpc.js';

export const REST_HEADERS = { 'Content-Type': 'application/a2a+json' };

/** The names of google.rpc.Code, for the refusals that A2A has no error of its own for. */
const STATUS_NAMES: Partial<Record<number, string>> = {
  401: 'UNAUTHENTICATED',
  403: 'PERMISSION_DENIED',
  404: 'NOT_FOUND',
  409: 'ABORTED',
  413: 'INVALID_ARGUMENT',
  429: 'RESOURCE_EXHAUSTED',
  501: 'UNIMPLEMENTED',
  503: 'UNAVAILABLE',
};

/** A JSON-RPC request is answered under its id. */
export type Binding = { type: 'rest' } | { type: 'json-rpc'; id: unknown };

export function noPush(): A2AError {
  const message = 'errand has no push notifications. Use metadata.errand.webhook, or a stream.';
  return new PushNotificationNotSupportedError(message);
}

/** Keeps an error of A2A's own from being taken for a fault of the server. */
function asErrandError(thrown: unknown): unknown {
  if (!(thrown instanceof A2AError)) return thrown;
  const details = { status: restStatusFor(thrown), cause: thrown };
  return new ErrandError('invalid_request', thrown.message, details);
}

export function describeFailure(
  binding: Binding,
  thrown: unknown,
  report: (fault: unknown) => void,
): JsonAnswer {
  const { status, headers, ...failure } = explainFailure(asErrandError(thrown), report);
  const { code, message, param } = failure.error;
  const metadata = param === undefined ? undefined : { param };
  const malformed = status === 400 && new RequestMalformedError({ message, metadata });
  const known = thrown instanceof A2AError ? thrown : malformed;
  const details = [
    { '@type': ERROR_INFO_TYPE, reason: code.toUpperCase(), domain: 'errand', metadata },
  ];
  if (binding.type === 'rest') {
    const error = { code: status, status: STATUS_NAMES[status] ?? 'INTERNAL', message, details };
    const body = known ? toRestErrorBody(known, status) : { error };
    return { status, headers: { ...headers, ...REST_HEADERS }, body };
  }
  const envelope = { jsonrpc: '2.0', id: binding.id };
  if (thrown instanceof UnreadableBody) {
    const error = { code: A2A_ERROR_CODE.PARSE_ERROR, message };
    return { body: { ...envelope, error } };
  }
  if (known) return { body: { ...envelope, error: toJsonRpcError(known) } };
  // These keep their HTTP status, by which clients and proxies know to wait or to get a key.
  const number = status === 500 ? A2A_ERROR_CODE.INTERNAL_ERROR : SERVER_ERROR;
  return {
    status,
    headers,
    body: { ...envelope, error: { code: number, message, data: details } },
  };
}

export function refuseIn(binding: Binding): Refuse {
  return (request, response, thrown, report) =>
    sendRefusal(request, response, () => describeFailure(binding, thrown, report));
}

/** For a request that has not been read. JSON-RPC is at an agent's own address, and the rest below it. */
export const refuse: Refuse = (request, ...rest) => {
  const isJsonRpc = /\/a2a\/[^/?]+\/?(\?|$)/.test(request.url ?? '');
  refuseIn(isJsonRpc ? { type: 'json-rpc', id: null } : { type: 'rest' })(request, ...rest);
};
