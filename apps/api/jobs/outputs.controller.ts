import { Controller, Get, HttpCode, Inject, Param, Post, Query, Req, Res } from '@nestjs/common';
import { ApiResponse } from '@nestjs/swagger';
import type { Request, Response } from 'express';
import { z } from 'zod';
import type { ApiKey } from '#config';
import { Timestamp } from '#protocol';
import { getJob, issueToken, openPatch, type Store } from '#store';
import { Caller, keyToRead } from '../auth/caller.js';
import { STORE } from '../context.js';
import { sendFile } from '../files/transfer.js';
import { Answers, NeedsKey } from '../http/openapi.js';
import { NoQuery } from '../http/queries.js';
import { DiffQuery } from './queries.js';

const EventsToken = z
  .object({ events_url: z.string(), expires_at: Timestamp })
  .meta({ id: 'EventsToken' });
type EventsToken = z.infer<typeof EventsToken>;

@Controller('v1/jobs/:id')
@NeedsKey()
export class OutputsController {
  constructor(@Inject(STORE) private readonly store: Store) {}

  @Get('diff')
  @Answers("Download an ended job's patch, for git apply")
  @ApiResponse({
    status: 200,
    description: 'The patch',
    content: { 'application/octet-stream': { schema: { type: 'string', format: 'binary' } } },
  })
  async diff(
    @Caller() caller: ApiKey,
    @Param('id') id: string,
    @Query({ schema: DiffQuery }) query: DiffQuery,
    @Res() response: Response,
  ): Promise<void> {
    const { job } = await getJob(this.store, keyToRead(caller, query), id);
    const file = await openPatch(this.store, job, query.since ?? 'job');
    try {
      await sendFile(response, file, `${job.id}.patch`, (await file.stat()).size);
    } finally {
      await file.close();
    }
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
    const { job } = await getJob(this.store, caller.name, id);
    const { token, expiresAt } = await issueToken(this.store, caller.name, job.id);
    return {
      events_url: `${originOf(request)}/v1/jobs/${job.id}/events?token=${token}`,
      expires_at: expiresAt.toISOString(),
    };
  }
}

/** A proxy's headers need no trust here: the answer goes only to whoever sent them. */
function originOf(request: Request): string {
  const forwarded = (name: string): string | undefined =>
    request.header(`x-forwarded-${name}`)?.split(',')[0]?.trim();
  return `${forwarded('proto') === 'https' ? 'https' : 'http'}://${forwarded('host') ?? request.host}`;
}
