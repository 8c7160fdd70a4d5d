import { finished } from 'node:stream';
import {
  type CallHandler,
  type ExecutionContext,
  Injectable,
  type NestInterceptor,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { Request, Response } from 'express';
import { finalize, type Observable } from 'rxjs';
import { FairQueue, type Release, withTimeout } from '#base';
import { MB } from '#base/disk';
import { Refusal } from '#protocol';
import { STALL_MS } from './download.js';
import { Access, type KeyedRequest } from './key.guard.js';

const MAX_OPEN_REQUESTS = 10_000;
const SHARE_MB = 64;
const TOTAL_MB = 192;
const TURN_SECONDS = 30;
/** A body up to this size takes nothing from its key's share. */
export const SMALL_BODY_BYTES = 64 * 1024;

/** About the most that a route holds for one answer. */
export const ANSWER_BYTES = { job: 8 * MB, page: 16 * MB };

/** Marks a route that reads something large, so that each call takes from its key's share. */
export const Reads = Reflector.createDecorator<keyof typeof ANSWER_BYTES>();

/** What one request holds of its key's share. */
interface Holding {
  owner: string;
  release?: Release;
}

/**
 * Bounds what each key holds in this process: its open requests, and the bytes of its bodies and
 * answers. A key has a share for each route, so its slow downloads never hold up its cancels.
 */
@Injectable()
export class Shares {
  private readonly budget = new FairQueue(TOTAL_MB * MB, SHARE_MB * MB, { servesIdleKeys: true });
  private readonly openByKey = new Map<string, number>();
  private readonly holdings = new WeakMap<Response, Holding>();

  /** Counts a request until its response closes. One that frees something is never refused. */
  open(response: Response, key: string, route: string, frees: boolean): void {
    const count = (change: number): unknown =>
      this.openByKey.set(key, (this.openByKey.get(key) ?? 0) + change);
    if (!frees && (this.openByKey.get(key) ?? 0) >= MAX_OPEN_REQUESTS) throw tooManyOpen();
    count(1);
    finished(response, () => count(-1));
    this.holdings.set(response, { owner: `${key} ${route}` });
  }

  /** For a request that was opened before its body told whether it frees something. */
  reopen(response: Response, key: string, frees: boolean): void {
    if (frees) this.holdings.set(response, { owner: `${key} cancels` });
    else if ((this.openByKey.get(key) ?? 0) > MAX_OPEN_REQUESTS) throw tooManyOpen();
  }

  /** Waits for room in the share. A request takes once, since two that both took more could block. */
  async hold(response: Response, bytes: number): Promise<void> {
    const holding = this.holdings.get(response);
    if (!holding || holding.release) return;
    const { owner } = holding;
    const free = this.budget.hasWaiters ? undefined : this.budget.tryAcquire(owner, bytes);
    holding.release = free ?? (await this.waitForTurn(response, owner, bytes));
  }

  private waitForTurn(response: Response, owner: string, bytes: number): Promise<Release> {
    const message = `This key's earlier requests have held its ${SHARE_MB} MB of memory for ${TURN_SECONDS} s.`;
    const late = new Refusal('rate_limited', message);
    const gone = new AbortController();
    finished(response, () => gone.abort(late));
    const acquire = (signal: AbortSignal): Promise<Release> =>
      this.budget.acquire(owner, bytes, signal);
    return withTimeout(gone.signal, TURN_SECONDS * 1000, acquire, late);
  }

  /** Changes what a request holds, once it knows its need. It cannot wait, since it uses memory now. */
  resize(response: Response, bytes: number): void {
    const holding = this.holdings.get(response);
    if (!holding) return;
    this.release(response);
    holding.release = this.budget.tryAcquire(holding.owner, bytes);
    if (holding.release) return;
    const message = `This key's other requests hold too much of its ${SHARE_MB} MB of memory.`;
    throw new Refusal('rate_limited', message);
  }

  /** Gives back what a request holds. A wait or a stream does so as it begins. */
  release(response: Response): void {
    const holding = this.holdings.get(response);
    holding?.release?.();
    delete holding?.release;
  }

  /**
   * Passes a body on, and once it proves large, waits for room for `mostBytes`. Until then a slow
   * sender holds nothing.
   */
  async *meter(
    response: Response,
    chunks: AsyncIterable<Buffer>,
    mostBytes: number,
  ): AsyncGenerator<Buffer> {
    let received = 0;
    response.setTimeout(STALL_MS);
    for await (const chunk of chunks) {
      const wasSmall = received <= SMALL_BODY_BYTES;
      received += chunk.length;
      if (wasSmall && received > SMALL_BODY_BYTES) await this.hold(response, mostBytes);
      yield chunk;
    }
    response.setTimeout(0);
  }
}

function tooManyOpen(): Refusal {
  const message = `This key has ${MAX_OPEN_REQUESTS} requests, waits and streams open.`;
  return new Refusal('rate_limited', message);
}

@Injectable()
export class SharesInterceptor implements NestInterceptor {
  constructor(
    private readonly reflector: Reflector,
    private readonly shares: Shares,
  ) {}

  async intercept(context: ExecutionContext, next: CallHandler): Promise<Observable<unknown>> {
    const handler = context.getHandler();
    const access = this.reflector.get(Access, handler);
    if (access === 'open') return next.handle();
    const { user, method } = context.switchToHttp().getRequest<KeyedRequest>();
    const response = context.switchToHttp().getResponse<Response>();
    const route = `${context.getClass().name}.${handler.name}`;
    this.shares.open(response, user.name, route, access === 'unmetered' || method === 'DELETE');
    const reads = this.reflector.get(Reads, handler);
    if (reads) await this.shares.hold(response, ANSWER_BYTES[reads]);
    // The work goes on after a client has left, and an answer is in memory until it has been sent.
    const releaseOnceSent = (): void => {
      if (!response.writableFinished) response.setTimeout(STALL_MS);
      finished(response, () => this.shares.release(response));
    };
    return next.handle().pipe(finalize(releaseOnceSent));
  }
}

/** The most bytes that a request's body can come to, if no more than `limit` are read. */
export function mostBodyBytes(request: Request, limit: number): number {
  const declared = Number(request.header('content-length') ?? limit);
  return request.header('content-encoding') ? limit : Math.min(declared, limit);
}
