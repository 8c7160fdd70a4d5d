import {
  INTERNAL_ERROR,
  INVALID_PARAMS,
  INVALID_REQUEST,
  PARSE_ERROR,
  ProtocolError,
} from '@modelcontextprotocol/server';
import { explainFailure } from '#protocol';
import { sendRefusal } from '../door/http.js';
import type { Refuse } from '../door/index.js';
import { SERVER_ERROR, UnreadableBody } from '../door/json-rpc.js';

/** Turns down a whole request, before any method has run. */
export const refuse: Refuse = (request, response, thrown, report) =>
  sendRefusal(request, response, () => {
    const { status, headers, error } = explainFailure(thrown, report);
    const { message, ...data } = error;
    const known = { invalid_request: INVALID_REQUEST, internal: INTERNAL_ERROR }[data.code];
    const code = thrown instanceof UnreadableBody ? PARSE_ERROR : (known ?? SERVER_ERROR);
    return { status, headers, body: { jsonrpc: '2.0', id: null, error: { code, message, data } } };
  });

/** For a method that is not a tool, and so has no `isError`. */
export function toProtocolError(thrown: unknown, report: (fault: unknown) => void): ProtocolError {
  const { message, ...data } = explainFailure(thrown, report).error;
  const known = { invalid_request: INVALID_PARAMS, internal: INTERNAL_ERROR }[data.code];
  return new ProtocolError(known ?? SERVER_ERROR, message, data);
}
