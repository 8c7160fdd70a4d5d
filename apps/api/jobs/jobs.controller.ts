import {
  Body,
  Controller,
  Get,
  HttpCode,
  Param,
  Post,
  Query,
  Req,
  Res,
  UseInterceptors,
} from '@nestjs/common';
import { ApiHeader, ApiProduces, ApiResponse } from '@nestjs/swagger';
import type { Request, Response } from 'express';
import type { ApiKey } from '#config';
import { ActionAnswer, Job, JobEvent, JobRequest, type List, listSchema } from '#protocol';
import { hasReached } from '#store';
import { Caller, keyToRead } from '../auth/caller.js';
import { TakesToken, Unmetered } from '../auth/key.guard.js';
import { JsonBody } from '../http/json-body.js';
import { Answers, NeedsKey } from '../http/openapi.js';
import { NoQuery } from '../http/queries.js';
import { parseNamed } from '../http/schema.pipe.js';
import { JobsService } from './jobs.service.js';
import { EventId, EventsQuery, IdempotencyKey, JobQuery, JobsQuery, WaitQuery } from './queries.js';

@Controller('v1/jobs')
@NeedsKey()
export class JobsController {
  constructor(private readonly jobs: JobsService) {}

  @Post()
  @UseInterceptors(JsonBody)
  @Answers('Create a job. With Accept: text/event-stream, the answer is its events', {
    200: Job,
    202: Job,
  })
  @ApiHeader({
    name: 'Idempotency-Key',
    required: false,
    description: 'Gives the same job for 24 hours',
  })
  async create(
    @Caller() caller: ApiKey,
    @Body({ schema: JobRequest }) body: JobRequest,
    @Query({ schema: WaitQuery }) query: WaitQuery,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    const idempotencyKey = parseNamed(
      'Idempotency-Key',
      IdempotencyKey,
      request.header('idempotency-key'),
    );
    const resumeAfter = lastEventId(request);
    const submitted = await this.jobs.submit(caller, body, idempotencyKey);
    response.location(`/v1/jobs/${submitted.job.id}`);
    if (request.accepts('application/json', 'text/event-stream') === 'text/event-stream') {
      return this.jobs.stream(submitted, submitted.repeated ? (resumeAfter ?? 0) : 0, response);
    }
    const job = await this.jobs.wait(submitted, query, response);
    const reached =
      query.wait !== undefined && hasReached(job, { untilEnded: query.until === 'ended' });
    response.status(reached ? 200 : 202).json(job);
  }

  @Get()
  @Answers('List jobs, newest first', { 200: listSchema(Job) })
  list(
    @Caller() caller: ApiKey,
    @Query({ schema: JobsQuery }) query: JobsQuery,
  ): Promise<List<Job>> {
    return this.jobs.list(keyToRead(caller, query), query);
  }

  @Get(':id')
  @Answers('Get a job, or wait for it', { 200: Job })
  async get(
    @Caller() caller: ApiKey,
    @Param('id') id: string,
    @Query({ schema: JobQuery }) query: JobQuery,
    @Res({ passthrough: true }) response: Response,
  ): Promise<Job> {
    return this.jobs.wait(await this.jobs.get(keyToRead(caller, query), id), query, response);
  }

  @Get(':id/events')
  @TakesToken()
  @Answers("Follow a job's events to the final one", { 200: JobEvent })
  @ApiProduces('text/event-stream', 'application/json')
  @ApiResponse({ status: 204, description: 'The reader has the final event already' })
  @ApiHeader({ name: 'Last-Event-ID', required: false })
  async events(
    @Caller() caller: ApiKey,
    @Param('id') id: string,
    @Query({ schema: EventsQuery }) query: EventsQuery,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    // An EventSource that reconnects keeps its first URL, so the header is the newer of the two.
    const after = lastEventId(request) ?? query.after ?? 0;
    await this.jobs.stream(await this.jobs.get(keyToRead(caller, query), id), after, response);
  }

  @Post(':id/cancel')
  @Unmetered()
  @HttpCode(200)
  @Answers('Cancel a job, in any state', { 200: Job })
  cancel(
    @Caller() caller: ApiKey,
    @Param('id') id: string,
    @Query({ schema: NoQuery }) _query: NoQuery,
    @Res({ passthrough: true }) response: Response,
  ): Promise<Job> {
    return this.jobs.cancel(caller.name, id, response);
  }

  @Post(':id/actions/:action')
  @HttpCode(200)
  @UseInterceptors(JsonBody)
  @Answers('Answer an action that a job waits for', { 200: Job })
  answer(
    @Caller() caller: ApiKey,
    @Param('id') id: string,
    @Param('action') action: string,
    @Body({ schema: ActionAnswer }) answer: ActionAnswer,
    @Query({ schema: NoQuery }) _query: NoQuery,
  ): Promise<Job> {
    return this.jobs.answer(caller.name, id, action, answer);
  }
}

function lastEventId(request: Request): number | undefined {
  return parseNamed('Last-Event-ID', EventId, request.header('last-event-id') || undefined);
}
