import type { IncomingMessage, ServerResponse } from 'node:http';
import type { z } from 'zod';
import { parseRequest } from '#protocol';
import { readSearchParams, sendAnswer } from '../door/http.js';

export function sendJson(response: ServerResponse, body: unknown): void {
  sendAnswer(response, { body });
}

export function readQuery<T>(request: IncomingMessage, schema: z.ZodType<T>): T {
  return parseRequest(schema, Object.fromEntries(readSearchParams(request)));
}

export function toSeconds(time: string | Date): number {
  return Math.floor(new Date(time).getTime() / 1000);
}

export const LAST_FRAME = 'data: [DONE]\n\n';
