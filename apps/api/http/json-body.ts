import { isUtf8 } from 'node:buffer';
import { promisify } from 'node:util';
import {
  type CallHandler,
  type ExecutionContext,
  Injectable,
  type NestInterceptor,
} from '@nestjs/common';
import { raw, type Request, type Response } from 'express';
import type { Observable } from 'rxjs';
import { errorMessage, nestsDeeperThan } from '#base';
import { JsonObject, Refusal } from '#protocol';

const MAX_BODY_MB = 32;
const MAX_DEPTH = 64;

// Any content type is read as JSON, since `curl -d` calls it a form.
const readBytes = promisify(raw({ type: () => true, limit: MAX_BODY_MB * 1024 * 1024 }));

@Injectable()
export class JsonBody implements NestInterceptor {
  async intercept(context: ExecutionContext, next: CallHandler): Promise<Observable<unknown>> {
    const http = context.switchToHttp();
    const request = http.getRequest<Request>();
    try {
      await readBytes(request, http.getResponse<Response>());
    } catch (error) {
      if (error instanceof Error && error.name === 'PayloadTooLargeError') {
        throw new Refusal(
          'too_large',
          `A body is at most ${MAX_BODY_MB} MB. Upload large files to the session.`,
        );
      }
      throw invalid(`cannot be read: ${errorMessage(error)}`);
    }
    const bytes: unknown = request.body;
    request.body = Buffer.isBuffer(bytes) && bytes.length > 0 ? parseBody(bytes) : {};
    return next.handle();
  }
}

function parseBody(bytes: Buffer): unknown {
  if (!isUtf8(bytes)) throw invalid('is not UTF-8');
  const text = new TextDecoder().decode(bytes);
  if (nestsDeeperThan(text, MAX_DEPTH)) throw invalid(`is over ${MAX_DEPTH} levels deep`);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw invalid(`is not JSON: ${errorMessage(error)}`);
  }
  if (!JsonObject.safeParse(value).success) throw invalid('must be a JSON object');
  return value;
}

function invalid(why: string): Refusal {
  return new Refusal('invalid_request', `The body ${why}.`);
}
