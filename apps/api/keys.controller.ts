import { Body, Delete, Get, Header, Headers, Param, Post, UseInterceptors } from '@nestjs/common';
import { z } from 'zod';
import {
  CreatedKey,
  Key,
  KeyName,
  KeyRequest,
  type List,
  listSchema,
  Me,
  ServiceStatus,
} from '#protocol';
import { JsonBody, type UnreadBody } from './http/json-body.js';
import { Access } from './http/key.guard.js';
import { Answers, KeyedController, TakesIdempotencyKey } from './http/openapi.js';
import { Caller, KeyQuery, pageFields } from './http/parameters.js';

const KeysQuery = KeyQuery.extend({
  ...pageFields(KeyName, 1000),
  revoked: z.enum(['true', 'false']).optional().describe('With true, the revoked keys'),
});

@KeyedController('v1/keys')
export class KeysController {
  @Post()
  @UseInterceptors(JsonBody)
  @Header('Cache-Control', 'no-store')
  @Answers('Create a key, for managers. Its secret is shown only now', { 201: CreatedKey })
  @TakesIdempotencyKey('Gives the same key for 24 hours, with one more secret')
  async create(
    @Caller() { keys }: Caller,
    @Body({ schema: KeyRequest }) body: UnreadBody<KeyRequest>,
    @Headers() headers: { 'idempotency-key'?: string },
  ): Promise<CreatedKey> {
    return keys.create(await body.read(), { idempotencyKey: headers['idempotency-key'] });
  }

  @Get()
  @Answers('List the keys by name, for managers', { 200: listSchema(Key) })
  list(@Caller(KeysQuery) { keys, query }: Caller<typeof KeysQuery>): Promise<List<Key>> {
    return keys.list({ ...query, revoked: query.revoked === 'true' }).firstPage();
  }

  @Delete(':name')
  @Access('unmetered')
  @Answers('Revoke a key and stop its work, for managers', { 200: Key })
  revoke(@Caller() { keys }: Caller, @Param('name') name: string): Promise<Key> {
    return keys.revoke(name);
  }
}

@KeyedController('v1')
export class StatusController {
  @Get('me')
  @Answers("Get the key's rights, its limits and what is left of them", { 200: Me })
  me(@Caller() caller: Caller): Promise<Me> {
    return caller.me();
  }

  @Get('status')
  @Access('unmetered')
  @Answers('Get the state of the workers, providers, Redis and disk, for admins', {
    200: ServiceStatus,
  })
  status(@Caller() caller: Caller): Promise<ServiceStatus> {
    return caller.status();
  }
}
