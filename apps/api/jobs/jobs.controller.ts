import { Body, Get, Param, Post, Req, Res, UseInterceptors } from '@nestjs/common';
import { ApiHeader, ApiProduces, ApiResponse } from '@nestjs/swagger';
import type { Request, Response } from 'express';
import { z } from 'zod';
import {
  ActionAnswer,
  CANCEL_WAIT,
  endsWait,
  type EventsOptions,
  isLargeJob,
  Job,
  JobEvent,
  JobRequest,
  type List,
  listSchema,
  parseField,
} from '#protocol';
import type { OpenJob } from '#service';
import { JsonBody, type UnreadBody } from '../http/json-body.js';
import { Access } from '../http/key.guard.js';
import { OpenRequests } from '../http/open-requests.js';
import { Answers, KeyedController, TakesIdempotencyKey } from '../http/openapi.js';
import { Caller, KeyQuery, numeric } from '../http/parameters.js';
import { ANSWER_BYTES, Reads, Shares } from '../http/shares.js';
import { streamEvents } from './event-stream.js';
import { JobsQuery, toJobFilter } from './list-query.js';
import { SlowReaders } from './slow-readers.js';

const WaitQuery = KeyQuery.extend({
  wait: numeric(z.number().min(0).max(300))
    .optional()
    .describe('Seconds to wait until the job has ended or needs you'),
  until: z.literal('ended').optional().describe('Go on waiting while the job needs you'),
});

const EventId = numeric(z.int().min(0)).optional();
const EventsQuery = KeyQuery.extend({
  after: EventId.describe('An event id. Last-Event-ID wins over it'),
  follow: z.enum(['true', 'false']).optional().describe('With false, only the events so far'),
  token: z.string().optional().describe('In place of a key; from POST /v1/jobs/{id}/token'),
});

/**
 * A job can be megabytes, and an async function keeps its variables while it waits. So the routes that
 * wait or stream chain promises, and let go of the job and the body as they begin.
 */
@KeyedController('v1/jobs')
export class JobsController {
  constructor(
    private readonly openRequests: OpenRequests,
    private readonly shares: Shares,
    private readonly slowReaders: SlowReaders,
  ) {}

  @Post()
  @UseInterceptors(JsonBody)
  @Answers('Create a job. With Accept: text/event-stream, the answer is its events', {
    200: Job,
    202: Job,
  })
  @TakesIdempotencyKey('Gives the same job for 24 hours')
  create(
    @Caller(WaitQuery) { jobs, query }: Caller<typeof WaitQuery>,
    @Body({ schema: JobRequest }) body: UnreadBody<JobRequest>,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    const resumeAfter = lastEventId(request);
    const streams =
      request.accepts('application/json', 'text/event-stream') === 'text/event-stream';
    const send = (job: Job): void => {
      response.status(query.wait !== undefined && endsWait(job, query.until) ? 200 : 202).json(job);
    };
    return body
      .read()
      .then((fields) => jobs.submit(fields, request.header('idempotency-key')))
      .then(({ reader, repeated }) => {
        response.location(`/v1/jobs/${reader.job.id}`);
        if (streams) return this.stream(reader, { after: repeated ? resumeAfter : 0 }, response);
        return this.wait(reader, query, response).then(send);
      });
  }

  @Get()
  @Reads('page')
  @Answers('List jobs, newest first. ?metadata.NAME=VALUE filters them too', {
    200: listSchema(Job),
  })
  list(@Caller(JobsQuery) { jobs, query }: Caller<typeof JobsQuery>): Promise<List<Job>> {
    return jobs.list(toJobFilter(query)).firstPage();
  }

  @Get(':id')
  @Reads('job')
  @Answers('Get a job, or wait for it', { 200: Job })
  get(
    @Caller(WaitQuery) { jobs, query }: Caller<typeof WaitQuery>,
    @Param('id') id: string,
    @Res({ passthrough: true }) response: Response,
  ): Promise<Job> {
    return jobs.open(id).then((reader) => this.wait(reader, query, response));
  }

  @Get(':id/events')
  @Access('token')
  @Reads('job')
  @Answers("Follow a job's events to the final one", { 200: JobEvent })
  @ApiProduces('text/event-stream', 'application/json')
  @ApiResponse({ status: 204, description: 'The reader has every event that it asked for' })
  @ApiHeader({ name: 'Last-Event-ID', required: false })
  events(
    @Caller(EventsQuery) { jobs, query }: Caller<typeof EventsQuery>,
    @Param('id') id: string,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    // An EventSource that reconnects keeps its first URL, so the header is the newer of the two.
    const after = lastEventId(request) ?? query.after;
    const follow = query.follow !== 'false';
    return jobs.open(id).then((reader) => this.stream(reader, { after, follow }, response));
  }

  @Post(':id/cancel')
  @Access('unmetered')
  @Reads('job')
  @Answers('Cancel a job, in any state', { 200: Job })
  cancel(
    @Caller() { jobs }: Caller,
    @Param('id') id: string,
    @Res({ passthrough: true }) response: Response,
  ): Promise<Job> {
    const { seconds: wait, until } = CANCEL_WAIT;
    return jobs.startCancel(id).then((reader) => this.wait(reader, { wait, until }, response));
  }

  @Post(':id/actions/:action')
  @UseInterceptors(JsonBody)
  @Answers('Answer an action that a job waits for', { 200: Job })
  async answer(
    @Caller() { jobs }: Caller,
    @Param('id') id: string,
    @Param('action') action: string,
    @Body({ schema: ActionAnswer }) body: UnreadBody<ActionAnswer>,
    @Res({ passthrough: true }) response: Response,
  ): Promise<Job> {
    const answer = await body.read();
    await this.shares.hold(response, ANSWER_BYTES.job);
    return jobs.answer(id, action, answer);
  }

  private wait(
    reader: OpenJob,
    { wait: seconds, until }: z.infer<typeof WaitQuery>,
    response: Response,
  ): Promise<Job> {
    if (!seconds || endsWait(reader.job, until)) return Promise.resolve(reader.job);
    this.shares.release(response);
    const signal = this.openRequests.signalFor(response);
    return reader.wait({ seconds, until, signal }).then(async (job) => {
      // Waits end together, so large answers take turns. One whose turn is late still has to be told.
      if (isLargeJob(job))
        await this.shares.hold(response, ANSWER_BYTES.job).catch(() => undefined);
      return job;
    });
  }

  private stream(
    reader: OpenJob,
    options: EventsOptions,
    response: Response,
  ): Promise<void> | void {
    const signal = this.openRequests.signalFor(response);
    const frames = reader.frames({ ...options, signal });
    if (!frames) return void response.status(204).end();
    this.shares.release(response);
    this.openRequests.countAsStream(response);
    const keep = this.slowReaders.keep.bind(this.slowReaders, reader.job.key);
    return streamEvents(response, frames, signal, keep);
  }
}

function lastEventId(request: Request): number | undefined {
  return parseField('Last-Event-ID', EventId, request.header('last-event-id') || undefined);
}
