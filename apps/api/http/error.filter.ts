import { type ArgumentsHost, Catch, HttpException, Inject } from '@nestjs/common';
import type { Request, Response } from 'express';
import type { Logger } from '#base/telemetry';
import { explainFailure, Refusal } from '#protocol';
import { LOGGER } from '../context.js';

@Catch()
export class ErrorFilter {
  protected refuse = refuseInJson;

  constructor(@Inject(LOGGER) private readonly logger: Logger) {}

  catch(error: unknown, host: ArgumentsHost): void {
    const request = host.switchToHttp().getRequest<Request>();
    this.refuse(request, host.switchToHttp().getResponse<Response>(), error, (err) =>
      this.logger.error({ err, path: request.path }, 'a request failed'),
    );
  }
}

function refuseInJson(
  request: Request,
  response: Response,
  thrown: unknown,
  report: (error: unknown) => void,
): void {
  if (request.socket.destroyed) return;
  const { status, headers, error } = explainFailure(translateNestError(thrown), report);
  if (response.headersSent) return void response.destroy();
  // A client that is still sending would otherwise never read the answer.
  request.resume();
  response.status(status).set(headers).json({ error });
}

function translateNestError(error: unknown): unknown {
  if (!(error instanceof HttpException) || error.getStatus() >= 500) return error;
  return error.getStatus() === 404
    ? new Refusal('not_found', 'There is no such route. /docs lists them.')
    : new Refusal('invalid_request', error.message);
}
