import { type ArgumentsHost, Catch, HttpException, Inject } from '@nestjs/common';
import type { Request, Response } from 'express';
import type { Logger } from '#base/telemetry';
import { explainFailure, Refusal } from '#protocol';
import { LOGGER } from '../context.js';

const OPENAI_ROUTE = /^(\/v1|\/openai)?\/(responses|conversations|chat\/completions)\b/;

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
  const { status, headers, error } = explainFailure(translateNestError(thrown, request), report);
  if (response.headersSent) return void response.destroy();
  // A client that is still sending would otherwise never read the answer.
  request.resume();
  response.status(status).set(headers).json({ error });
}

function translateNestError(error: unknown, { path }: Request): unknown {
  if (!(error instanceof HttpException) || error.getStatus() >= 500) return error;
  if (error.getStatus() !== 404) return new Refusal('invalid_request', error.message);
  const advice = OPENAI_ROUTE.test(path)
    ? 'The base URL for an OpenAI client ends in /openai/v1.'
    : '/docs lists them.';
  return new Refusal('not_found', `There is no such route. ${advice}`);
}
