import { Controller, Get, HttpCode, Inject, Param, Post, Query } from '@nestjs/common';
import { z } from 'zod';
import type { ApiKey } from '#config';
import { type Folder, listMessages, readFolder } from '#memory';
import { type List, listSchema, SessionMemory, SessionMessage } from '#protocol';
import { findSession, requestDistillation, type Store } from '#store';
import { Caller, keyToRead, ReadQuery } from './auth/caller.js';
import { STORE } from './context.js';
import { Answers, NeedsKey } from './http/openapi.js';
import { NoQuery, pageLimit } from './http/queries.js';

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
  constructor(@Inject(STORE) private readonly store: Store) {}

  @Get('messages')
  @Answers("List a session's whole history, newest first", { 200: listSchema(SessionMessage) })
  async messages(
    @Caller() caller: ApiKey,
    @Param('name') name: string,
    @Query({ schema: MessagesQuery }) query: MessagesQuery,
  ): Promise<List<SessionMessage>> {
    const { folders } = await findSession(this.store, keyToRead(caller, query), name);
    return listMessages(await readFolder(folders.memory), query);
  }

  @Get('memory')
  @Answers("Get a session's summary, lessons and recent steps", { 200: SessionMemory })
  async get(
    @Caller() caller: ApiKey,
    @Param('name') name: string,
    @Query({ schema: ReadQuery }) query: ReadQuery,
  ): Promise<SessionMemory> {
    const { folders } = await findSession(this.store, keyToRead(caller, query), name);
    return describe(await readFolder(folders.memory));
  }

  @Post('memory')
  @HttpCode(202)
  @Answers('Distil a session now. The answer is its memory before that', { 202: SessionMemory })
  async distil(
    @Caller() caller: ApiKey,
    @Param('name') name: string,
    @Query({ schema: NoQuery }) _query: NoQuery,
  ): Promise<SessionMemory> {
    const { session, folders } = await findSession(this.store, caller.name, name);
    const before = await readFolder(folders.memory);
    await requestDistillation(this.store, session.id);
    return describe(before);
  }
}

function describe({ summary, lessons, recent }: Folder): SessionMemory {
  return SessionMemory.parse({ summary: summary ?? null, lessons, recent });
}
