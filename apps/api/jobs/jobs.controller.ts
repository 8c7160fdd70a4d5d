import { Body, Get, Param, Post, Req, Res, UseInterceptors } from '@nestjs/common';
import { ApiHeader, ApiProduces, ApiResponse } from '@nestjs/swagger';
import type { Request, Response } from 'express';
import { z } from 'zod';
import {
  ActionAnswer,
  endsWait,
  type EventsOptions,
  Job,
  JobEvent,
  JobId,
  JobRequest,
  JobStatus,
  type List,
  listSchema,
  parseField,
  SessionName,
  type WaitOptions,
} from '#protocol';
import type { JobReader } from '#service';
import { JsonBody } from '../http/json-body.js';
import { Access } from '../http/key.guard.js';
import { OpenRequests } from '../http/open-requests.js';
import { Answers, KeyedController } from '../http/openapi.js';
import { Caller, numeric, pageFields, ReadQuery } from '../http/parameters.js';
import { streamEvents } from './event-stream.js';

const WaitQuery = z.strictObject({
  wait: numeric(z.number().min(0).max(300))
    .optional()
    .describe('Seconds to wait until the job has ended or needs you'),
  until: z.literal('ended').optional().describe('Go on waiting while the job needs you'),
});
const JobQuery = ReadQuery.extend(WaitQuery.shape);

const JobsQuery = ReadQuery.extend({
  ...pageFields(JobId, 20),
  status: JobStatus.optional(),
  session: SessionName.optional(),
});

const EventId = numeric(z.int().min(0)).optional();
const EventsQuery = ReadQuery.extend({
  after: EventId.describe('An event id. Last-Event-ID wins over it'),
  follow: z.enum(['true', 'false']).optional().describe('With false, only the events so far'),
  token: z.string().optional().describe('In place of a key; from POST /v1/jobs/{id}/token'),
});

@KeyedController('v1/jobs')
export class JobsController {
  constructor(private readonly openRequests: OpenRequests) {}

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
    @Caller(WaitQuery) { jobs, query }: Caller<typeof WaitQuery>,
    @Body({ schema: JobRequest }) body: JobRequest,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    const resumeAfter = lastEventId(request);
    const { reader, repeated } = await jobs.submit(body, request.header('idempotency-key'));
    response.location(`/v1/jobs/${reader.job.id}`);
    if (request.accepts('application/json', 'text/event-stream') === 'text/event-stream') {
      return this.stream(reader, { after: repeated ? resumeAfter : 0 }, response);
    }
    const job = await reader.wait(this.waitOptions(query, response));
    response.status(query.wait !== undefined && endsWait(job, query.until) ? 200 : 202).json(job);
  }

  @Get()
  @Answers('List jobs, newest first', { 200: listSchema(Job) })
  list(@Caller(JobsQuery) { jobs, query }: Caller<typeof JobsQuery>): Promise<List<Job>> {
    return jobs.list(query).firstPage();
  }

  @Get(':id')
  @Answers('Get a job, or wait for it', { 200: Job })
  async get(
    @Caller(JobQuery) { jobs, query }: Caller<typeof JobQuery>,
    @Param('id') id: string,
    @Res({ passthrough: true }) response: Response,
  ): Promise<Job> {
    return (await jobs.open(id)).wait(this.waitOptions(query, response));
  }

  @Get(':id/events')
  @Access('token')
  @Answers("Follow a job's events to the final one", { 200: JobEvent })
  @ApiProduces('text/event-stream', 'application/json')
  @ApiResponse({ status: 204, description: 'The reader has every event that it asked for' })
  @ApiHeader({ name: 'Last-Event-ID', required: false })
  async events(
    @Caller(EventsQuery) { jobs, query }: Caller<typeof EventsQuery>,
    @Param('id') id: string,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    // An EventSource that reconnects keeps its first URL, so the header is the newer of the two.
    const after = lastEventId(request) ?? query.after;
    await this.stream(await jobs.open(id), { after, follow: query.follow !== 'false' }, response);
  }

  @Post(':id/cancel')
  @Access('unmetered')
  @Answers('Cancel a job, in any state', { 200: Job })
  cancel(@Caller() { jobs }: Caller, @Param('id') id: string): Promise<Job> {
    return jobs.cancel(id);
  }

  @Post(':id/actions/:action')
  @UseInterceptors(JsonBody)
  @Answers('Answer an action that a job waits for', { 200: Job })
  answer(
    @Caller() { jobs }: Caller,
    @Param('id') id: string,
    @Param('action') action: string,
    @Body({ schema: ActionAnswer }) answer: ActionAnswer,
  ): Promise<Job> {
    return jobs.answer(id, action, answer);
  }

  private waitOptions({ wait, until }: z.infer<typeof WaitQuery>, response: Response): WaitOptions {
    return { seconds: wait ?? 0, until, signal: this.openRequests.signalFor(response) };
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
