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
import {
  ActionAnswer,
  endsWait,
  type EventsOptions,
  Job,
  JobEvent,
  JobRequest,
  type List,
  listSchema,
  parseField,
} from '#protocol';
import { type JobReader, Service } from '#service';
import { Caller, TakesToken, Unmetered } from '../auth/key.guard.js';
import { JsonBody } from '../http/json-body.js';
import { Answers, NeedsKey } from '../http/openapi.js';
import { NoQuery } from '../http/parameters.js';
import { OpenRequests } from '../http/open-requests.js';
import { streamEvents } from './event-stream.js';
import { EventId, EventsQuery, JobQuery, JobsQuery, WaitQuery } from './queries.js';

@Controller('v1/jobs')
@NeedsKey()
export class JobsController {
  constructor(
    private readonly service: Service,
    private readonly openRequests: OpenRequests,
  ) {}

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
    const resumeAfter = lastEventId(request);
    const { jobs } = this.service.as(caller);
    const { reader, repeated } = await jobs.submit(body, request.header('idempotency-key'));
    response.location(`/v1/jobs/${reader.job.id}`);
    if (request.accepts('application/json', 'text/event-stream') === 'text/event-stream') {
      return this.stream(reader, { after: repeated ? resumeAfter : 0 }, response);
    }
    const job = await this.wait(reader, query, response);
    response.status(query.wait !== undefined && endsWait(job, query.until) ? 200 : 202).json(job);
  }

  @Get()
  @Answers('List jobs, newest first', { 200: listSchema(Job) })
  list(
    @Caller() caller: ApiKey,
    @Query({ schema: JobsQuery }) query: JobsQuery,
  ): Promise<List<Job>> {
    return this.service.readAs(caller, query.key).jobs.list(query).firstPage();
  }

  @Get(':id')
  @Answers('Get a job, or wait for it', { 200: Job })
  async get(
    @Caller() caller: ApiKey,
    @Param('id') id: string,
    @Query({ schema: JobQuery }) query: JobQuery,
    @Res({ passthrough: true }) response: Response,
  ): Promise<Job> {
    return this.wait(await this.service.readAs(caller, query.key).jobs.open(id), query, response);
  }

  @Get(':id/events')
  @TakesToken()
  @Answers("Follow a job's events to the final one", { 200: JobEvent })
  @ApiProduces('text/event-stream', 'application/json')
  @ApiResponse({ status: 204, description: 'The reader has every event that it asked for' })
  @ApiHeader({ name: 'Last-Event-ID', required: false })
  async events(
    @Caller() caller: ApiKey,
    @Param('id') id: string,
    @Query({ schema: EventsQuery }) query: EventsQuery,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    // An EventSource that reconnects keeps its first URL, so the header is the newer of the two.
    const after = lastEventId(request) ?? query.after;
    const reader = await this.service.readAs(caller, query.key).jobs.open(id);
    await this.stream(reader, { after, follow: query.follow !== 'false' }, response);
  }

  @Post(':id/cancel')
  @Unmetered()
  @HttpCode(200)
  @Answers('Cancel a job, in any state', { 200: Job })
  cancel(
    @Caller() caller: ApiKey,
    @Param('id') id: string,
    @Query({ schema: NoQuery }) _query: NoQuery,
  ): Promise<Job> {
    return this.service.as(caller).jobs.cancel(id);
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
    return this.service.as(caller).jobs.answer(id, action, answer);
  }

  private wait(
    reader: JobReader,
    { wait = 0, until }: WaitQuery,
    response: Response,
  ): Promise<Job> {
    return reader.wait({ seconds: wait, until, signal: this.openRequests.signalFor(response) });
  }

  private async stream(
    reader: JobReader,
    options: EventsOptions,
    response: Response,
  ): Promise<void> {
    const signal = this.openRequests.signalFor(response);
    const frames = reader.frames({ ...options, signal });
    if (!frames) return void response.status(204).end();
    this.openRequests.countAsStream(response);
    await streamEvents(response, frames, signal);
  }
}

function lastEventId(request: Request): number | undefined {
  return parseField('Last-Event-ID', EventId, request.header('last-event-id') || undefined);
}
