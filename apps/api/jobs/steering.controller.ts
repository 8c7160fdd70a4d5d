import {
  Body,
  Delete,
  Get,
  HttpCode,
  Param,
  Post,
  Req,
  Res,
  UseInterceptors,
} from '@nestjs/common';
import { ApiResponse } from '@nestjs/swagger';
import type { Request, Response } from 'express';
import { z } from 'zod';
import { Job, MessageRequest, RetryRequest, ShownRequest } from '#protocol';
import { JsonBody, type UnreadBody } from '../http/json-body.js';
import { Answers, KeyedController, TakesIdempotencyKey } from '../http/openapi.js';
import { Caller, KeyQuery } from '../http/parameters.js';
import { ANSWER_BYTES, Reads, Shares } from '../http/shares.js';

const RequestQuery = KeyQuery.extend({
  images: z.enum(['true', 'false']).optional().describe('With true: each image has its data URL'),
});

const IsSafeToRepeat = TakesIdempotencyKey('A repeat within 24 hours has no further effect');

@KeyedController('v1/jobs/:id')
export class SteeringController {
  constructor(private readonly shares: Shares) {}

  @Post('messages')
  @UseInterceptors(JsonBody)
  @Answers('Send a job a message. If the job has ended, a new one follows it (202)', {
    200: Job,
    202: Job,
  })
  @IsSafeToRepeat
  async message(
    @Caller() { jobs }: Caller,
    @Param('id') id: string,
    @Body({ schema: MessageRequest }) body: UnreadBody<MessageRequest>,
    @Req() request: Request,
    @Res({ passthrough: true }) response: Response,
  ): Promise<Job> {
    const message = await this.readBody(body, response);
    const idempotencyKey = request.header('idempotency-key');
    const job = await jobs.message(id, message, { idempotencyKey });
    if (job.id !== id) response.status(202).location(`/v1/jobs/${job.id}`);
    return job;
  }

  @Post('retry')
  @UseInterceptors(JsonBody)
  @Answers("Make a new job from an ended job's request", { 202: Job })
  @IsSafeToRepeat
  async retry(
    @Caller() { jobs }: Caller,
    @Param('id') id: string,
    @Body({ schema: RetryRequest }) body: UnreadBody<RetryRequest>,
    @Req() request: Request,
    @Res({ passthrough: true }) response: Response,
  ): Promise<Job> {
    const retry = await this.readBody(body, response);
    const job = await jobs.retry(id, retry, { idempotencyKey: request.header('idempotency-key') });
    response.location(`/v1/jobs/${job.id}`);
    return job;
  }

  @Get('request')
  @Reads('page')
  @Answers("Get a job's request, without its secrets and the contents of its files", {
    200: ShownRequest,
  })
  request(
    @Caller(RequestQuery) { jobs, query }: Caller<typeof RequestQuery>,
    @Param('id') id: string,
  ): Promise<ShownRequest> {
    return jobs.request(id, { images: query.images === 'true' });
  }

  @Delete()
  @HttpCode(204)
  @Reads('job')
  @Answers('Delete an ended job, with its events, its request and its patch')
  @ApiResponse({ status: 204, description: 'The job is gone' })
  delete(@Caller() { jobs }: Caller, @Param('id') id: string): Promise<void> {
    return jobs.delete(id);
  }

  /** However small the body is, the original's request may be read back, with its files. */
  private async readBody<T>(body: UnreadBody<T>, response: Response): Promise<T> {
    const fields = await body.read();
    await this.shares.hold(response, ANSWER_BYTES.page);
    return fields;
  }
}
