// Both HTTP bindings, on the SDK's handlers of JSON-RPC. Its Express routers are not used, because
// they do not wait for a slow reader, keep no stream alive, and cannot answer 429.
import type { IncomingMessage } from 'node:http';
import { isV1JsonRpcMethod } from '@a2a-js/sdk/compat/v0_3';
import { LegacyJsonRpcTransportHandler } from '@a2a-js/sdk/compat/v0_3/server';
import {
  A2A_ERROR_CODE,
  ContentTypeNotSupportedError,
  fromJsonRpcErrorResponse,
  JsonRpcRequestMalformedError,
  VersionNotSupportedError,
} from '@a2a-js/sdk/errors';
import { JsonRpcTransportHandler, ServerCallContext } from '@a2a-js/sdk/server';
import { z } from 'zod';
import { stringifyJson } from '#base';
import { type AgentInfo, type Errand, type JsonObject, parseRequest, Refusal } from '#protocol';
import { readSearchParams, sendAnswer } from '../door/http.js';
import { type Door, explainAbort } from '../door/index.js';
import { readBody } from '../door/json-rpc.js';
import type { A2aHost } from './card.js';
import { createHandler } from './handler.js';
import { SentParams } from './message.js';
import { type Binding, describeFailure, refuseIn, REST_HEADERS } from './refusal.js';
import { findRoute, toJsonRpc } from './rest.js';

const RpcId = z.union([z.string(), z.int()]).nullable();
const Envelope = z.object({ jsonrpc: z.literal('2.0'), id: RpcId.optional(), method: z.string() });
const Failed = z.object({ error: z.object({ code: z.int(), message: z.string() }) });

type Reply = { result?: unknown };
type Replies = AsyncGenerator<Reply, void, undefined>;

/** An agent that the key may not use is not found either. */
export async function findAgent(errand: Errand, name: string): Promise<AgentInfo> {
  for await (const agent of errand.agents()) if (agent.name === name) return agent;
  throw new Refusal('not_found', 'This key has no such agent. /v1/agents lists those that it has.');
}

/** Whether a request cancels a task, which a key may do even when it is over its limits. */
export function isCancel(request: IncomingMessage, path: string, body: JsonObject): boolean {
  const method = path ? findRoute(request, path)?.method : body.method;
  return method === 'CancelTask' || method === 'tasks/cancel';
}

/** `path` is the part below the agent's address, which is empty for JSON-RPC. */
export async function answerA2a(door: Door, host: A2aHost, path: string): Promise<void> {
  const { request, response } = door;
  requireJson(request);
  const { body, bytes } = await readBody(door);
  const binding: Binding = path
    ? { type: 'rest' }
    : { type: 'json-rpc', id: RpcId.catch(null).parse(body.id) };
  try {
    const call = path ? toJsonRpc(request, path, body) : body;
    const reply = await dispatch(door, host, call, binding, bytes);
    if (Symbol.asyncIterator in reply) await stream(door, binding, reply);
    else
      sendAnswer(response, path ? { body: reply.result, headers: REST_HEADERS } : { body: reply });
  } catch (error) {
    refuseIn(binding)(request, response, explainAbort(door, error), door.report);
  }
}

/** A form is let through, since `curl -d` calls JSON that. */
function requireJson({ headers: { 'content-type': type } }: IncomingMessage): void {
  if (type && !/^application\/((a2a\+)?json|x-www-form-urlencoded)/i.test(type))
    throw new ContentTypeNotSupportedError('Content-Type: must be application/json');
}

async function dispatch(
  door: Door,
  host: A2aHost,
  call: JsonObject,
  binding: Binding,
  bodyBytes: number,
): Promise<Reply | Replies> {
  const method = Envelope.safeParse(call).data?.method;
  if (method === undefined) {
    const message = 'A request has jsonrpc: "2.0", a method and an id.';
    const envelopeCode = A2A_ERROR_CODE.INVALID_REQUEST;
    throw new JsonRpcRequestMalformedError({ message, envelopeCode });
  }
  const version = chooseVersion(door.request, method, binding);
  const { params = {} } = call;
  parseRequest(SentParams, params);

  // The SDK keeps only the message of what a method throws, and its status is needed too.
  const failures: unknown[] = [];
  const handler = createHandler({ door, host, bodyBytes }, (error) => failures.push(error));
  const Transport = version === '0.3' ? LegacyJsonRpcTransportHandler : JsonRpcTransportHandler;
  const context = new ServerCallContext({ requestedVersion: version });
  const reply = await new Transport(handler).handle({ ...call, params }, context);
  if (failures.length > 0) throw failures[0];
  const error = Failed.safeParse(reply).data?.error;
  if (!error) return reply;
  // No method has run, so the SDK could not read the params.
  if (error.code === A2A_ERROR_CODE.INTERNAL_ERROR) error.code = A2A_ERROR_CODE.INVALID_PARAMS;
  throw fromJsonRpcErrorResponse({ jsonrpc: '2.0', id: null, error });
}

/** No version means 0.3. A method that only 1.0 has is served all the same, since it can mean nothing else. */
function chooseVersion(request: IncomingMessage, method: string, { type }: Binding): string {
  const named =
    request.headers['a2a-version']?.toString() || readSearchParams(request).get('A2A-Version');
  if (!named) return isV1JsonRpcMethod(method) ? '1.0' : '0.3';
  const offered = type === 'rest' ? ['1.0'] : ['1.0', '0.3'];
  const version = named.split('.', 2).join('.');
  if (offered.includes(version)) return version;
  throw new VersionNotSupportedError(`A2A-Version: must be ${offered.join(' or ')}`);
}

async function stream(door: Door, binding: Binding, replies: Replies): Promise<void> {
  const toEvent = (reply: Reply): string =>
    `data: ${stringifyJson(binding.type === 'rest' ? reply.result : reply)}\n\n`;
  async function* toEvents(first: IteratorResult<Reply, unknown>): AsyncGenerator<string> {
    try {
      if (!first.done) yield toEvent(first.value);
      for await (const reply of replies) yield toEvent(reply);
    } catch (error) {
      if (door.signal.aborted) throw error;
      const { body } = describeFailure(binding, error, door.report);
      yield `event: error\ndata: ${stringifyJson(body)}\n\n`;
    }
  }
  // A refusal comes before the first event, while it can still have a status.
  await door.stream(toEvents(await replies.next()));
}
