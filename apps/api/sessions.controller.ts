import {
  Body,
  Controller,
  Delete,
  Get,
  HttpCode,
  Param,
  Post,
  Query,
  UseInterceptors,
} from '@nestjs/common';
import { z } from 'zod';
import type { ApiKey } from '#config';
import {
  type List,
  listSchema,
  Session,
  SessionMemory,
  SessionMessage,
  SessionName,
  SessionRequest,
} from '#protocol';
import { Service } from '#service';
import { Caller } from './auth/key.guard.js';
import { JsonBody } from './http/json-body.js';
import { Answers, NeedsKey } from './http/openapi.js';
import { NoQuery, pageLimit, ReadQuery } from './http/parameters.js';

const SessionsQuery = ReadQuery.extend({
  limit: pageLimit(20, 1000),
  after: SessionName.optional().describe('The last_id of the page before'),
});
type SessionsQuery = z.infer<typeof SessionsQuery>;

@Controller('v1/sessions')
@NeedsKey()
export class SessionsController {
  constructor(private readonly service: Service) {}

  @Post()
  @UseInterceptors(JsonBody)
  @Answers('Create a session', { 201: Session })
  create(
    @Caller() caller: ApiKey,
    @Body({ schema: SessionRequest }) body: SessionRequest,
    @Query({ schema: NoQuery }) _query: NoQuery,
  ): Promise<Session> {
    return this.service.as(caller).sessions.create(body);
  }

  @Get()
  @Answers('List sessions, newest first', { 200: listSchema(Session) })
  list(
    @Caller() caller: ApiKey,
    @Query({ schema: SessionsQuery }) query: SessionsQuery,
  ): Promise<List<Session>> {
    return this.service.readAs(caller, query.key).sessions.list(query).firstPage();
  }

  @Get(':name')
  @Answers('Get a session', { 200: Session })
  get(
    @Caller() caller: ApiKey,
    @Param('name') name: string,
    @Query({ schema: ReadQuery }) query: ReadQuery,
  ): Promise<Session> {
    return this.service.readAs(caller, query.key).sessions.get(name);
  }

  @Delete(':name')
  @Answers('Delete a session: cancel its jobs and erase all that it stored', { 200: Session })
  delete(
    @Caller() caller: ApiKey,
    @Param('name') name: string,
    @Query({ schema: NoQuery }) _query: NoQuery,
  ): Promise<Session> {
    return this.service.as(caller).sessions.delete(name);
  }
}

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
