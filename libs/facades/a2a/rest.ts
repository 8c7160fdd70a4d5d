// The HTTP+JSON binding. Its bodies are JSON-RPC's params and results, so a route is only a method's name.
import type { IncomingMessage } from 'node:http';
import { type JsonObject, Refusal } from '#protocol';
import { readSearchParams } from '../door/http.js';

const TASK = String.raw`/tasks/(?<id>[^/:]+)`;
const PUSH = `${TASK}/pushNotificationConfigs`;

const ROUTES = Object.entries({
  SendMessage: 'POST /message:send',
  SendStreamingMessage: 'POST /message:stream',
  GetTask: `GET ${TASK}`,
  ListTasks: 'GET /tasks',
  CancelTask: `POST ${TASK}:cancel`,
  SubscribeToTask: `(GET|POST) ${TASK}:subscribe`,
  CreateTaskPushNotificationConfig: `POST ${PUSH}`,
  GetTaskPushNotificationConfig: `GET ${PUSH}/[^/]+`,
  ListTaskPushNotificationConfigs: `GET ${PUSH}`,
  DeleteTaskPushNotificationConfig: `DELETE ${PUSH}/[^/]+`,
  GetExtendedAgentCard: 'GET /extendedAgentCard',
}).map(([method, route]) => ({ method, route: new RegExp(`^${route}/?$`) }));

/** `path` is the part below the agent's address. */
export function findRoute(
  request: IncomingMessage,
  path: string,
): { method: string; ids?: JsonObject } | undefined {
  for (const { method, route } of ROUTES) {
    const match = route.exec(`${request.method} ${path}`);
    if (match) return { method, ids: match.groups };
  }
  return undefined;
}

export function toJsonRpc(request: IncomingMessage, path: string, body: JsonObject): JsonObject {
  const route = findRoute(request, path);
  if (!route) throw new Refusal('not_found', 'A2A 1.0 has no such route.');
  // The SDK would take the text "false" for true.
  const given = [...readSearchParams(request)].filter(
    ([name, value]) => value !== '' && !(/^include_?artifacts$/i.test(name) && value === 'false'),
  );
  const params = { ...Object.fromEntries(given), ...body, ...route.ids };
  return { jsonrpc: '2.0', id: 0, method: route.method, params };
}
