import type { RequestHandler } from 'express';
import { z } from 'zod';
import type { Logger, Metrics } from '#base/telemetry';

const Route = z.object({ path: z.string() });

/** Times each request under its route's template, so that ids and unknown paths add no series. */
export function observeRequests(metrics: Metrics, logger: Logger): RequestHandler {
  return (request, response, next) => {
    const stopTimer = metrics.httpDuration.startTimer();
    response.once('close', () => {
      const route = Route.safeParse(request.route).data?.path ?? 'unmatched';
      const labels = { route, method: request.method, status: response.statusCode };
      logger.debug({ ...labels, seconds: stopTimer(labels) }, 'request');
    });
    next();
  };
}
