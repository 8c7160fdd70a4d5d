import { Body, Delete, Get, Param, Post, UseInterceptors } from '@nestjs/common';
import { z } from 'zod';
import {
  type List,
  listSchema,
  Session,
  SessionMemory,
  SessionMessage,
  SessionName,
  SessionRequest,
} from '#protocol';
import { JsonBody, type UnreadBody } from './http/json-body.js';
import { Answers, KeyedController } from './http/openapi.js';
import { Caller, KeyQuery, pageFields } from './http/parameters.js';
import { Reads } from './http/shares.js';

const MessageId = z.string().regex(/^msg_[1-9]\d{0,14}$/, 'must be a message id');
const MessagesQuery = KeyQuery.extend(pageFields(MessageId, 100));
const SessionsQuery = KeyQuery.extend({
  ...pageFields(SessionName, 20),
  titled: z.stringbool().optional().describe('Only the sessions that have a title'),
});

@KeyedController('v1/sessions')
export class SessionsController {
  @Post()
  @UseInterceptors(JsonBody)
  @Answers('Create a session', { 201: Session })
  async create(
    @Caller() { sessions }: Caller,
    @Body({ schema: SessionRequest }) body: UnreadBody<SessionRequest>,
  ): Promise<Session> {
    return sessions.create(await body.read());
  }

  @Get()
  @Answers('List sessions, newest first', { 200: listSchema(Session) })
  list(@Caller(SessionsQuery) caller: Caller<typeof SessionsQuery>): Promise<List<Session>> {
    return caller.sessions.list(caller.query).firstPage();
  }

  @Get(':name')
  @Answers('Get a session', { 200: Session })
  get(@Caller() { sessions }: Caller, @Param('name') name: string): Promise<Session> {
    return sessions.get(name);
  }

  @Delete(':name')
  @Answers('Delete a session: cancel its jobs and erase all that it stored', { 200: Session })
  delete(@Caller() { sessions }: Caller, @Param('name') name: string): Promise<Session> {
    return sessions.delete(name);
  }
}

@KeyedController('v1/sessions/:name')
export class MemoryController {
  @Get('messages')
  @Reads('page')
  @Answers("List a session's whole history, newest first", { 200: listSchema(SessionMessage) })
  messages(
    @Caller(MessagesQuery) { sessions, query }: Caller<typeof MessagesQuery>,
    @Param('name') name: string,
  ): Promise<List<SessionMessage>> {
    return sessions.messages(name, query).firstPage();
  }

  @Delete('messages')
  @Answers("Erase a session's history and memory, and keep its files", { 200: Session })
  clear(@Caller() { sessions }: Caller, @Param('name') name: string): Promise<Session> {
    return sessions.clear(name);
  }

  @Get('memory')
  @Reads('page')
  @Answers("Get a session's summary, lessons and recent steps", { 200: SessionMemory })
  get(@Caller() caller: Caller, @Param('name') name: string): Promise<SessionMemory> {
    return caller.sessions.memory(name);
  }

  @Post('memory')
  @Reads('page')
  @Answers('Distil a session now. The answer is its memory before that', { 202: SessionMemory })
  async distil(@Caller() caller: Caller, @Param('name') name: string): Promise<SessionMemory> {
    const before = await caller.sessions.memory(name);
    await caller.sessions.distill(name);
    return before;
  }
}
