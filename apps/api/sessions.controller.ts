import { Body, Controller, Delete, Get, Param, Post, Query, UseInterceptors } from '@nestjs/common';
import type { z } from 'zod';
import type { ApiKey } from '#config';
import { type List, listSchema, Session, SessionName, SessionRequest } from '#protocol';
import { Service } from '#service';
import { Caller } from './auth/key.guard.js';
import { JsonBody } from './http/json-body.js';
import { Answers, NeedsKey } from './http/openapi.js';
import { NoQuery, pageLimit, ReadQuery } from './http/queries.js';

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
