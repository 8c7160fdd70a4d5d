import { Controller, Get, Query } from '@nestjs/common';
import type { z } from 'zod';
import type { ApiKey } from '#config';
import { DailyUsage, type List, listSchema, UsageRange } from '#protocol';
import { Service } from '#service';
import { Caller } from './auth/key.guard.js';
import { Answers, NeedsKey } from './http/openapi.js';
import { ReadQuery } from './http/queries.js';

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
