import { Controller, Get, HttpCode, Param, Post, Query, Req, Res } from '@nestjs/common';
import type { Request, Response } from 'express';
import { z } from 'zod';
import type { ApiKey } from '#config';
import { Timestamp } from '#protocol';
import { Service } from '#service';
import { Caller } from '../auth/key.guard.js';
import { AnswersBytes, sendDownload } from '../http/download.js';
import { Answers, NeedsKey } from '../http/openapi.js';
import { NoQuery } from '../http/parameters.js';
import { DiffQuery } from './queries.js';

const EventsToken = z
  .object({ events_url: z.string(), expires_at: Timestamp })
  .meta({ id: 'EventsToken' });
type EventsToken = z.infer<typeof EventsToken>;

@Controller('v1/jobs/:id')
@NeedsKey()
export class OutputsController {
  constructor(private readonly service: Service) {}

  @Get('diff')
  @Answers("Download an ended job's patch, for git apply")
  @AnswersBytes('The patch')
  async diff(
    @Caller() caller: ApiKey,
    @Param('id') id: string,
    @Query({ schema: DiffQuery }) query: DiffQuery,
    @Res() response: Response,
  ): Promise<void> {
    const patch = await this.service.readAs(caller, query.key).jobs.downloadDiff(id, query);
    await sendDownload(response, patch, `${id}.patch`);
  }

  @Post('token')
  @HttpCode(200)
  @Answers("Get a URL that reads this job's events with no header, for a browser", {
    200: EventsToken,
  })
  async token(
    @Caller() caller: ApiKey,
    @Param('id') id: string,
    @Query({ schema: NoQuery }) _query: NoQuery,
    @Req() request: Request,
  ): Promise<EventsToken> {
    const { token, expiresAt } = await this.service.as(caller).jobs.issueToken(id);
    return {
      events_url: `${publicOrigin(request)}/v1/jobs/${id}/events?token=${token}`,
      expires_at: expiresAt.toISOString(),
    };
  }
}

/** A proxy's headers need no trust here: the answer goes only to whoever sent them. */
function publicOrigin(request: Request): string {
  const forwarded = (name: string): string | undefined =>
    request.header(`x-forwarded-${name}`)?.split(',')[0]?.trim();
  return `${forwarded('proto') === 'https' ? 'https' : 'http'}://${forwarded('host') ?? request.host}`;
}
