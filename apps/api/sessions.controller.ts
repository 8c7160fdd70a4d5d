import {
  Body,
  Controller,
  Delete,
  Get,
  Inject,
  Param,
  Post,
  Query,
  UseInterceptors,
} from '@nestjs/common';
import type { z } from 'zod';
import type { ApiKey } from '#config';
import { type List, listSchema, Session, SessionName, SessionRequest } from '#protocol';
import { createSession, deleteSession, findSession, listSessions, type Store } from '#store';
import { Caller, keyToRead, ReadQuery } from './auth/caller.js';
import { STORE } from './context.js';
import { JsonBody } from './http/json-body.js';
import { Answers, NeedsKey } from './http/openapi.js';
import { NoQuery, pageLimit } from './http/queries.js';

const SessionsQuery = ReadQuery.extend({
  limit: pageLimit(20, 1000),
  after: SessionName.optional().describe('The last_id of the page before'),
});
type SessionsQuery = z.infer<typeof SessionsQuery>;

@Controller('v1/sessions')
@NeedsKey()
export class SessionsController {
  constructor(@Inject(STORE) private readonly store: Store) {}

  @Post()
  @UseInterceptors(JsonBody)
  @Answers('Create a session', { 201: Session })
  create(
    @Caller() caller: ApiKey,
    @Body({ schema: SessionRequest }) body: SessionRequest,
    @Query({ schema: NoQuery }) _query: NoQuery,
  ): Promise<Session> {
    return createSession(this.store, caller.name, body);
  }

  @Get()
  @Answers('List sessions, newest first', { 200: listSchema(Session) })
  list(
    @Caller() caller: ApiKey,
    @Query({ schema: SessionsQuery }) query: SessionsQuery,
  ): Promise<List<Session>> {
    return listSessions(this.store, keyToRead(caller, query), query);
  }

  @Get(':name')
  @Answers('Get a session', { 200: Session })
  async get(
    @Caller() caller: ApiKey,
    @Param('name') name: string,
    @Query({ schema: ReadQuery }) query: ReadQuery,
  ): Promise<Session> {
    return (await findSession(this.store, keyToRead(caller, query), name)).session;
  }

  @Delete(':name')
  @Answers('Delete a session: cancel its jobs and erase all that it stored', { 200: Session })
  delete(
    @Caller() caller: ApiKey,
    @Param('name') name: string,
    @Query({ schema: NoQuery }) _query: NoQuery,
  ): Promise<Session> {
    return deleteSession(this.store, caller.name, name);
  }
}
