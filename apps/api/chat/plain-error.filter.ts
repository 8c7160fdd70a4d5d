import { type ArgumentsHost, Catch, type ExceptionFilter, Inject } from '@nestjs/common';
import type { Request, Response } from 'express';
import { refuse } from '#facades/csagent';
import type { Store } from '#store';
import { STORE } from '../context.js';

@Catch()
export class PlainErrorFilter implements ExceptionFilter {
  constructor(@Inject(STORE) private readonly store: Store) {}

  catch(error: unknown, host: ArgumentsHost): void {
    const request = host.switchToHttp().getRequest<Request>();
    refuse(request, host.switchToHttp().getResponse<Response>(), error, (err) =>
      this.store.logger.error({ err, path: request.path }, 'a request failed'),
    );
  }
}
