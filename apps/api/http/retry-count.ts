// OpenAI's SDKs count their retries in a header, and the facade gives a retry the job of the same
// request. But if the earlier attempts got a 429, that job can only be another request's. So such
// attempts are remembered, and their retry counts as a first attempt.
import { type ArgumentsHost, Catch, Inject } from '@nestjs/common';
import type { Logger } from '#base/telemetry';
import { ErrandError } from '#protocol';
import { Service } from '#service';
import { LOGGER } from '../context.js';
import type { DoorResponse } from './doors.js';
import type { ErrorFilter } from './error.filter.js';
import type { KeyedRequest } from './key.guard.js';

const RETRY_COUNT = 'x-stainless-retry-count';

/** A request that is over its key's rate is refused unread, so only its size can stand for it. */
function describeRequest(request: KeyedRequest): string {
  return String(Number(request.header('content-length')));
}

export function noteRefusals(Filter: typeof ErrorFilter): new (...parts: never[]) => ErrorFilter {
  @Catch()
  class NotingFilter extends Filter {
    constructor(
      @Inject(LOGGER) logger: Logger,
      private readonly service: Service,
    ) {
      super(logger);
    }

    override catch(error: unknown, host: ArgumentsHost): void {
      const response = host.switchToHttp().getResponse<DoorResponse>();
      const { req: request } = response;
      const isLimited = error instanceof ErrandError && error.status === 429;
      // An answer has a location as soon as it has a job.
      if (!isLimited || request.header(RETRY_COUNT) !== '0' || response.hasHeader('Location'))
        return super.catch(error, host);
      const answer = (): void => super.catch(error, host);
      this.service.noteRefusal(request.user, describeRequest(request)).then(answer, answer);
    }
  }
  return NotingFilter;
}

export async function discountRefusals(service: Service, request: KeyedRequest): Promise<void> {
  const isRetry = Number(request.header(RETRY_COUNT)) > 0;
  if (isRetry && (await service.takeRefusal(request.user, describeRequest(request))))
    request.headers[RETRY_COUNT] = '0';
}
