import { isUtf8 } from 'node:buffer';
import { finished, type Transform } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import * as zlib from 'node:zlib';
import {
  type CallHandler,
  type ExecutionContext,
  Injectable,
  type NestInterceptor,
} from '@nestjs/common';
import type { Request, Response } from 'express';
import type { Observable } from 'rxjs';
import type { z } from 'zod';
import { errorMessage } from '#base';
import { parseRequest, Refusal } from '#protocol';
import { JsonShape } from './json-shape.js';
import type { KeyedRequest } from './key.guard.js';
import { mostBodyBytes, Shares } from './shares.js';

const MAX_BODY_MB = 32;
export const MAX_BODY_BYTES = MAX_BODY_MB * 1024 * 1024;
/** A parse that takes longer than this makes its key's next one wait. */
const LONG_PARSE_MS = 10;

const DECODERS = new Map<string, (() => Transform) | undefined>([
  ['gzip', zlib.createGunzip],
  ['deflate', zlib.createInflate],
  ['br', zlib.createBrotliDecompress],
  // Node has this one from 22.15.
  ['zstd', Reflect.get(zlib, 'createZstdDecompress')],
]);

/**
 * What `@Body` gives a route. Nest keeps a route's arguments until it returns, so a body that was an
 * argument itself would stay in memory for the whole of a wait or a stream.
 */
export interface UnreadBody<T> {
  read(): Promise<T>;
}

/** An `UnreadBody` that does not have its schema yet. */
export class BodySource {
  constructor(readonly read: <T>(schema: z.ZodType<T>) => Promise<T>) {}
}

/** Reads any content type as JSON, since `curl -d` calls it a form. */
@Injectable()
export class JsonBody implements NestInterceptor {
  /** When each key may next have a body parsed. */
  private readonly restsUntil = new Map<string, number>();

  constructor(private readonly shares: Shares) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const request = context.switchToHttp().getRequest<KeyedRequest>();
    const response = context.switchToHttp().getResponse<Response>();
    request.body = new BodySource(async (schema) => {
      const chunks = await this.receive(request, response);
      return this.pace(request.user.name, () => parseRequest(schema, parseObject(chunks)));
    });
    return next.handle();
  }

  private async receive(request: Request, response: Response): Promise<Buffer[]> {
    if (Number(request.header('content-length')) > MAX_BODY_BYTES) throw tooLarge();
    const mostBytes = mostBodyBytes(request, MAX_BODY_BYTES);
    // A few bytes can make a decoder fill a window of many megabytes before it gives any out.
    if (request.header('content-encoding')) await this.shares.hold(response, mostBytes);
    const shape = new JsonShape();
    const chunks: Buffer[] = [];
    let size = 0;
    try {
      for await (const chunk of this.shares.meter(response, decode(request), mostBytes)) {
        size += chunk.length;
        if (size > MAX_BODY_BYTES) throw tooLarge();
        shape.check(chunk);
        chunks.push(chunk);
      }
    } catch (error) {
      throw error instanceof Refusal ? error : invalid(`cannot be read: ${errorMessage(error)}`);
    } finally {
      request.unpipe();
    }
    return chunks;
  }

  /** A key rests for as long as its last long parse took, which leaves half the time to others. */
  private async pace<T>(key: string, parse: () => T): Promise<T> {
    const restMs = (): number => (this.restsUntil.get(key) ?? 0) - performance.now();
    while (restMs() > 0) await sleep(restMs());
    const start = performance.now();
    try {
      return parse();
    } finally {
      const took = performance.now() - start;
      if (took > LONG_PARSE_MS) this.restsUntil.set(key, start + 2 * took);
    }
  }
}

function decode(request: Request): AsyncIterable<Buffer> {
  const encoding = request.header('content-encoding')?.toLowerCase() || 'identity';
  // The connection has to outlive a refusal, to carry it.
  if (encoding === 'identity') return request.iterator({ destroyOnReturn: false });
  const decoder = DECODERS.get(encoding)?.();
  if (!decoder) throw new Error(`unsupported content encoding "${encoding}"`);
  // A pipe does not tell the decoder that the client has left.
  finished(request, (error) => error && decoder.destroy(error));
  return request.pipe(decoder);
}

export function parseObject(chunks: Buffer[]): unknown {
  const bytes = Buffer.concat(chunks.splice(0));
  if (bytes.length === 0) return {};
  if (!isUtf8(bytes)) throw invalid('is not UTF-8');
  let value: unknown;
  try {
    value = JSON.parse(new TextDecoder().decode(bytes));
  } catch (error) {
    throw invalid(`is not JSON: ${errorMessage(error)}`);
  }
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return value;
  throw invalid('must be a JSON object');
}

function invalid(why: string): Refusal {
  return new Refusal('invalid_request', `The body ${why}.`);
}

function tooLarge(): Refusal {
  const message = `A body is at most ${MAX_BODY_MB} MB. Upload large files to the session.`;
  return new Refusal('too_large', message);
}
