import { Controller, Get, HttpCode, Param, Post, Query } from '@nestjs/common';
import { z } from 'zod';
import type { ApiKey } from '#config';
import { type List, listSchema, SessionMemory, SessionMessage } from '#protocol';
import { Service } from '#service';
import { Caller } from './auth/key.guard.js';
import { Answers, NeedsKey } from './http/openapi.js';
import { NoQuery, pageLimit, ReadQuery } from './http/queries.js';

const MessagesQuery = ReadQuery.extend({
  limit: pageLimit(100, 1000),
  after: z
    .string()
    .regex(/^msg_[1-9]\d{0,14}$/, 'must be a message id')
    .optional()
    .describe('The last_id of the page before'),
});
type MessagesQuery = z.infer<typeof MessagesQuery>;

@Controller('v1/sessions/:name')
@NeedsKey()
export class MemoryController {
  constructor(private readonly service: Service) {}

  @Get('messages')
  @Answers("List a session's whole history, newest first", { 200: listSchema(SessionMessage) })
  messages(
    @Caller() caller: ApiKey,
    @Param('name') name: string,
    @Query({ schema: MessagesQuery }) query: MessagesQuery,
  ): Promise<List<SessionMessage>> {
    return this.service.readAs(caller, query.key).sessions.messages(name, query).firstPage();
  }

  @Get('memory')
  @Answers("Get a session's summary, lessons and recent steps", { 200: SessionMemory })
  get(
    @Caller() caller: ApiKey,
    @Param('name') name: string,
    @Query({ schema: ReadQuery }) query: ReadQuery,
  ): Promise<SessionMemory> {
    return this.service.readAs(caller, query.key).sessions.memory(name);
  }

  @Post('memory')
  @HttpCode(202)
  @Answers('Distil a session now. The answer is its memory before that', { 202: SessionMemory })
  async distil(
    @Caller() caller: ApiKey,
    @Param('name') name: string,
    @Query({ schema: NoQuery }) _query: NoQuery,
  ): Promise<SessionMemory> {
    const { sessions } = this.service.as(caller);
    const before = await sessions.memory(name);
    await sessions.distill(name);
    return before;
  }
}
