import { finished } from 'node:stream';
import { Inject, Injectable } from '@nestjs/common';
import type { Response } from 'express';
import type { Metrics } from '#base/telemetry';
import type { ApiKey } from '#config';
import { Backend } from '../backend.js';
import { METRICS } from '../context.js';

/** The requests in flight, so that they can be ended when their key goes or the server closes. */
@Injectable()
export class OpenRequests {
  /** Each key as it was when its request came. */
  private readonly keys = new Map<Response, ApiKey>();
  private readonly endless = new WeakSet<Response>();
  /** Of the requests that wait or stream. */
  private readonly controllers = new Map<Response, AbortController>();
  private closing = false;

  constructor(
    @Inject(METRICS) private readonly metrics: Metrics,
    private readonly backend: Backend,
  ) {
    backend.keyring.onChange(() => this.endRevoked());
  }

  add(response: Response, key: ApiKey): void {
    if (response.closed) return;
    this.keys.set(response, key);
    // Not the request's `close`, which comes as soon as its body is read.
    response.once('close', () => {
      this.controllers.get(response)?.abort();
      this.controllers.delete(response);
      this.keys.delete(response);
    });
  }

  /** Aborted when the client leaves, its key goes or the server closes. */
  signalFor(response: Response): AbortSignal {
    if (this.closing || response.closed) return AbortSignal.abort();
    const controller = this.controllers.get(response) ?? new AbortController();
    this.controllers.set(response, controller);
    return controller.signal;
  }

  /**
   * For a stream that never ends by itself. This one is also aborted when its key loses a secret or
   * `admin`. The reader then comes back, and is checked anew.
   */
  signalForEndless(response: Response): AbortSignal {
    this.endless.add(response);
    return this.signalFor(response);
  }

  countAsStream(response: Response): void {
    this.metrics.sseClients.inc();
    finished(response, () => this.metrics.sseClients.dec());
  }

  endAll(): void {
    this.closing = true;
    for (const controller of this.controllers.values()) controller.abort();
  }

  /** Uploads and downloads are cut. A short request may finish, as one that revokes its own key must. */
  private endRevoked(): void {
    const inForce = new Map(this.backend.keyring.all().map((key) => [key.name, key]));
    for (const [response, key] of this.keys) {
      const current = inForce.get(key.name);
      if (current && !(this.endless.has(response) && hasLostAccess(key, current))) continue;
      const controller = this.controllers.get(response) ?? new AbortController();
      const isMoving = !response.req.complete || response.headersSent;
      if (isMoving && !this.controllers.has(response)) response.destroy();
      // A request that has yet to begin its wait finds the signal aborted.
      this.controllers.set(response, controller);
      controller.abort();
    }
  }
}

function hasLostAccess(before: ApiKey, now: ApiKey): boolean {
  return (before.admin && !now.admin) || before.digests.some((one) => !now.digests.includes(one));
}
