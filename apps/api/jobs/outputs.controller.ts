import { Get, Param, Post, Req, Res } from '@nestjs/common';
import type { Request, Response } from 'express';
import { z } from 'zod';
import { publicOrigin } from '#base/http';
import { EventsToken, PathPrefix } from '#protocol';
import { AnswersBytes, sendDownload } from '../http/download.js';
import { Answers, KeyedController } from '../http/openapi.js';
import { Caller, KeyQuery } from '../http/parameters.js';
import { Reads, Shares } from '../http/shares.js';

const DiffQuery = KeyQuery.extend({
  since: z.literal('clone').optional().describe("The session's changes up to the end of this job"),
  path: PathPrefix.optional().describe('Only the changes to this file, or in this folder'),
  live: z
    .enum(['true', 'false'])
    .optional()
    .describe('With true: if the job has not ended, its changes so far'),
});

@KeyedController('v1/jobs/:id')
export class OutputsController {
  constructor(private readonly shares: Shares) {}

  @Get('diff')
  @Reads('job')
  @Answers("Download a job's patch, for git apply")
  @AnswersBytes('The patch')
  async diff(
    @Caller(DiffQuery) { jobs, query }: Caller<typeof DiffQuery>,
    @Param('id') id: string,
    @Res() response: Response,
  ): Promise<void> {
    const patch = await jobs.downloadDiff(id, { ...query, live: query.live === 'true' });
    this.shares.release(response);
    await sendDownload(response, patch, `${id}.patch`);
  }

  @Post('token')
  @Reads('job')
  @Answers("Get a URL that reads this job's events with no header, for a browser", {
    200: EventsToken,
  })
  async token(
    @Caller() { jobs, query: { key } }: Caller,
    @Param('id') id: string,
    @Req() request: Request,
  ): Promise<EventsToken> {
    const { token, expiresAt } = await jobs.issueToken(id);
    const query = new URLSearchParams({ token, ...(key && { key }) }).toString();
    return {
      events_url: `${publicOrigin(request.headers)}/v1/jobs/${id}/events?${query}`,
      expires_at: expiresAt.toISOString(),
    };
  }
}
