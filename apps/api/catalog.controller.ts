import { Controller, Get, Query } from '@nestjs/common';
import { z } from 'zod';
import type { ApiKey } from '#config';
import { AgentInfo, DailyUsage, type List, listSchema, ModelInfo, UsageRange } from '#protocol';
import { Service } from '#service';
import { Caller } from './auth/key.guard.js';
import { Answers, NeedsKey } from './http/openapi.js';
import { pageLimit, ReadQuery } from './http/parameters.js';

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

const UsageQuery = ReadQuery.extend(UsageRange.shape);
type UsageQuery = z.infer<typeof UsageQuery>;

@Controller('v1/usage')
@NeedsKey()
export class UsageController {
  constructor(private readonly service: Service) {}

  @Get()
  @Answers('List tokens and cost by day and model, newest first', { 200: listSchema(DailyUsage) })
  list(
    @Caller() caller: ApiKey,
    @Query({ schema: UsageQuery }) query: UsageQuery,
  ): Promise<List<DailyUsage>> {
    return this.service.readAs(caller, query.key).usage(query).firstPage();
  }
}
