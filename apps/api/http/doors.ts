// What the routes of the standard protocols share. Each imports its facade at its first request.
import {
  applyDecorators,
  Catch,
  Controller,
  Inject,
  Injectable,
  UseFilters,
  UseInterceptors,
} from '@nestjs/common';
import { ApiExcludeController } from '@nestjs/swagger';
import type { Request, Response } from 'express';
import { z } from 'zod';
import { onAbort } from '#base';
import type { Logger } from '#base/telemetry';
import type { Door, Refuse } from '#facades/door';
import { type Errand, JsonObject, parseRequest } from '#protocol';
import { Backend } from '../backend.js';
import { LOGGER } from '../context.js';
import { streamBatches } from '../jobs/event-stream.js';
import { SlowReaders } from '../jobs/slow-readers.js';
import { ErrorFilter } from './error.filter.js';
import { type BodySource, JsonBody } from './json-body.js';
import type { KeyedRequest } from './key.guard.js';
import { OpenRequests } from './open-requests.js';
import { ANSWER_BYTES, Shares, SMALL_BODY_BYTES } from './shares.js';

/** The response of a route that needs a key, in a `DoorController`. */
export type DoorResponse = Response & { req: KeyedRequest };

/** For `@Caller`. A protocol's query is its facade's to read, and cannot name another key. */
export const AnyQuery = z.object({});

type LoadFacade = () => Promise<{ refuse: Refuse }>;

export function createDoorFilter(loadFacade: LoadFacade): typeof ErrorFilter {
  @Catch()
  class DoorFilter extends ErrorFilter {
    protected override refuse: Refuse = (request, response, thrown, report) =>
      void loadFacade()
        .then(({ refuse }) => refuse(request, response, thrown, report))
        .catch((error: unknown) => {
          report(error);
          response.destroy();
        });
  }
  return DoorFilter;
}

/**
 * A controller whose every refusal, the guard's too, has the form of its facade's protocol. The
 * protocol has a specification of its own, so the OpenAPI document leaves its routes out.
 */
export function DoorController(path: string, loadFacade: LoadFacade): ClassDecorator {
  return applyDecorators(
    Controller(path),
    ApiExcludeController(),
    UseFilters(createDoorFilter(loadFacade)),
    UseInterceptors(JsonBody),
  );
}

@Injectable()
export class Doors {
  constructor(
    private readonly backend: Backend,
    private readonly openRequests: OpenRequests,
    private readonly shares: Shares,
    private readonly slowReaders: SlowReaders,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  open(errand: Errand, response: DoorResponse): Door {
    const { openRequests, shares, slowReaders } = this;
    const request: Omit<KeyedRequest, 'body'> & { body: BodySource } = response.req;
    const signal = openRequests.signalFor(response);
    const hangUp = new AbortController();
    // When the server ends a request, the signal comes first and the connection is still open.
    onAbort(signal, () => response.closed && !response.writableEnded && hangUp.abort());
    return {
      errand,
      request: response.req,
      response,
      signal,
      hangUp: hangUp.signal,
      readJson: (schema) => request.body.read(schema),
      reserve: (size) => shares.hold(response, ANSWER_BYTES[size]),
      keep: (bytes) =>
        bytes > SMALL_BODY_BYTES ? shares.resize(response, bytes) : shares.release(response),
      report: (err) => this.logger.error({ err, path: request.path }, 'a request failed'),
      stream(events) {
        openRequests.countAsStream(response);
        const keep = slowReaders.keep.bind(slowReaders, request.user.name);
        return streamBatches(response, events, (text) => Buffer.from(text), signal, keep);
      },
    };
  }

  /**
   * For an `unmetered` route that takes cancels among its other calls. Those others are counted here.
   * Only a small body can be a cancel's, so a key that is over its rate gets no large one read.
   */
  async openForAnyCall(
    errand: Errand,
    response: DoorResponse,
    isCancel: (body: JsonObject) => boolean,
  ): Promise<Door> {
    const door = this.open(errand, response);
    const { user } = response.req;
    const body = hasSmallBody(response.req) ? door.readJson(JsonObject) : undefined;
    // The facade meets a body's fault when it reads it, and tells it in its own form.
    const cancels = (await body?.then(isCancel, () => false)) ?? false;
    if (!cancels) await this.backend.countRequest(user);
    this.shares.reopen(response, user.name, cancels);
    return body ? { ...door, readJson: async (schema) => parseRequest(schema, await body) } : door;
  }
}

function hasSmallBody({ headers }: Request): boolean {
  if (headers['transfer-encoding'] || headers['content-encoding']) return false;
  return Number(headers['content-length'] ?? 0) <= SMALL_BODY_BYTES;
}
