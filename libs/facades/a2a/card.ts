import { createHash } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { AgentInfo } from '#protocol';
import { sendAnswer } from '../door/http.js';

const CACHE_SECONDS = 60;
const INTERFACES = [
  { protocolBinding: 'JSONRPC', protocolVersion: '1.0' },
  { protocolBinding: 'HTTP+JSON', protocolVersion: '1.0' },
  { protocolBinding: 'JSONRPC', protocolVersion: '0.3' },
];

export interface A2aHost {
  agent: AgentInfo;
  /** Where callers reach errand, without a final slash. */
  baseUrl: string;
  /** errand's own. */
  version: string;
}

export function answerCard(
  host: A2aHost,
  request: IncomingMessage,
  response: ServerResponse,
): void {
  const isLegacy = !/^[1-9]/.test(request.headers['a2a-version']?.toString() ?? '');
  const card = buildCard(host, isLegacy);
  const tag = `"${createHash('sha256').update(JSON.stringify(card)).digest('base64url')}"`;
  // A card can be for one key, and its addresses can come from the request.
  response.setHeader('Cache-Control', `private, max-age=${CACHE_SECONDS}`);
  response.setHeader('ETag', tag).appendHeader('Vary', 'A2A-Version');
  if (request.headers['if-none-match'] === tag) response.writeHead(304).end();
  else sendAnswer(response, { body: card });
}

/** A reader that names no version may be of either, so its card has the fields of 0.3 as well. */
function buildCard({ agent, baseUrl, version }: A2aHost, isLegacy: boolean): object {
  const { name } = agent;
  const url = `${baseUrl}/a2a/${name}`;
  const description =
    agent.description ?? 'An agent that does a task in a sandboxed workspace, and reports back.';
  const bearer = { scheme: 'bearer', description: 'A key of errand' };
  return {
    name,
    description,
    version,
    supportedInterfaces: INTERFACES.map((binding) => ({ url, ...binding })),
    capabilities: { streaming: true, pushNotifications: false },
    securitySchemes: {
      bearer: { httpAuthSecurityScheme: bearer, ...(isLegacy && { type: 'http', ...bearer }) },
    },
    securityRequirements: [{ schemes: { bearer: { list: [] } } }],
    defaultInputModes: ['text/plain', 'application/json', '*/*'],
    defaultOutputModes: ['text/plain', 'application/json', 'text/x-diff'],
    skills: [{ id: name, name, description, tags: ['errand'] }],
    ...(isLegacy && {
      url,
      protocolVersion: '0.3.0',
      preferredTransport: 'JSONRPC',
      security: [{ bearer: [] }],
    }),
  };
}
