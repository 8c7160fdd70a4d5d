import { Controller, Get, Query } from '@nestjs/common';
import { z } from 'zod';
import type { ApiKey } from '#config';
import { AgentInfo, type List, listSchema, ModelInfo } from '#protocol';
import { Service } from '#service';
import { Caller } from './auth/key.guard.js';
import { Answers, NeedsKey } from './http/openapi.js';
import { pageLimit } from './http/queries.js';

const NamesQuery = z.strictObject({
  limit: pageLimit(1000, 1000),
  after: z.string().max(200).optional().describe('The last_id of the page before'),
});
type NamesQuery = z.infer<typeof NamesQuery>;

@Controller('v1')
@NeedsKey()
export class CatalogController {
  constructor(private readonly service: Service) {}

  @Get('agents')
  @Answers('List the agents, by name', { 200: listSchema(AgentInfo) })
  agents(
    @Caller() caller: ApiKey,
    @Query({ schema: NamesQuery }) query: NamesQuery,
  ): Promise<List<AgentInfo>> {
    return this.service.as(caller).agents(query).firstPage();
  }

  @Get('models')
  @Answers('List the models, by name', { 200: listSchema(ModelInfo) })
  models(
    @Caller() caller: ApiKey,
    @Query({ schema: NamesQuery }) query: NamesQuery,
  ): Promise<List<ModelInfo>> {
    return this.service.as(caller).models(query).firstPage();
  }
}
