import {
  type ArgumentsHost,
  Catch,
  type ExceptionFilter,
  HttpException,
  Inject,
} from '@nestjs/common';
import type { Request, Response } from 'express';
import type { Logger } from '#base/telemetry';
import { type ErrorBody, outageOf, Refusal } from '#protocol';
import { LOGGER } from '../context.js';

const RETRY_AFTER_SECONDS = 2;

@Catch()
export class ErrorFilter implements ExceptionFilter {
  constructor(@Inject(LOGGER) private readonly logger: Logger) {}

  catch(error: unknown, host: ArgumentsHost): void {
    const request = host.switchToHttp().getRequest<Request>();
    const response = host.switchToHttp().getResponse<Response>();
    if (request.socket.destroyed) return;
    const known = refusalFor(error);
    if (!known) this.logger.error({ err: error, path: request.path }, 'a request failed');
    if (response.headersSent) {
      response.destroy();
      return;
    }
    const {
      code,
      status = 500,
      message,
      param,
      retryAfterSeconds = RETRY_AFTER_SECONDS,
    } = known ?? new Refusal('internal', "errand failed. The server's log has the cause.");
    if (status === 401) response.set('WWW-Authenticate', 'Bearer');
    if (status === 429 || status === 503) response.set('Retry-After', String(retryAfterSeconds));
    // A client that is still sending would otherwise never read the answer.
    request.resume();
    response.status(status).json({ error: { code, message, param } } satisfies ErrorBody);
  }
}

function refusalFor(error: unknown): Refusal | undefined {
  if (error instanceof Refusal) return error;
  if (error instanceof HttpException && error.getStatus() < 500) {
    return error.getStatus() === 404
      ? new Refusal('not_found', 'There is no such route. /docs lists them.')
      : new Refusal('invalid_request', error.message);
  }
  return outageOf(error);
}
