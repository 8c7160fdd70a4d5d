import { finished } from 'node:stream';
import { Inject, Injectable } from '@nestjs/common';
import type { Response } from 'express';
import type { Metrics } from '#base/telemetry';
import { METRICS } from '../context.js';

/** The requests that wait or stream. */
@Injectable()
export class OpenRequests {
  private readonly controllers = new Set<AbortController>();
  private closing = false;

  constructor(@Inject(METRICS) private readonly metrics: Metrics) {}

  /** Aborted when the client leaves or the server closes. */
  signalFor(response: Response): AbortSignal {
    if (this.closing || response.closed) return AbortSignal.abort();
    const controller = new AbortController();
    this.controllers.add(controller);
    // Not the request's `close`, which comes as soon as its body is read.
    response.once('close', () => {
      this.controllers.delete(controller);
      controller.abort();
    });
    return controller.signal;
  }

  countAsStream(response: Response): void {
    this.metrics.sseClients.inc();
    finished(response, () => this.metrics.sseClients.dec());
  }

  endAll(): void {
    this.closing = true;
    for (const controller of this.controllers) controller.abort();
  }
}
