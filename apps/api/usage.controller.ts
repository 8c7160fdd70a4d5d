import { Controller, Get, Inject, Query } from '@nestjs/common';
import { z } from 'zod';
import type { ApiKey } from '#config';
import { DailyUsage, type List, listSchema, pageOf, Refusal } from '#protocol';
import { DAY_MS, readUsage, type Store } from '#store';
import { Caller, keyToRead, ReadQuery } from './auth/caller.js';
import { STORE } from './context.js';
import { Answers, NeedsKey } from './http/openapi.js';

const USUAL_DAYS = 30;
const MAX_DAYS = 366;

const Day = z.iso.date({ error: 'must be a date such as 2026-01-31' }).optional();
const UsageQuery = ReadQuery.extend({
  from: Day.describe('The first UTC day. Default: 30 days in all'),
  to: Day.describe('The last UTC day. Default: today'),
});
type UsageQuery = z.infer<typeof UsageQuery>;

@Controller('v1/usage')
@NeedsKey()
export class UsageController {
  constructor(@Inject(STORE) private readonly store: Store) {}

  @Get()
  @Answers('List tokens and cost by day and model, newest first', { 200: listSchema(DailyUsage) })
  async list(
    @Caller() caller: ApiKey,
    @Query({ schema: UsageQuery }) query: UsageQuery,
  ): Promise<List<DailyUsage>> {
    const last = Math.floor((query.to ? Date.parse(query.to) : Date.now()) / DAY_MS);
    const first = query.from ? Date.parse(query.from) / DAY_MS : last - USUAL_DAYS + 1;
    if (first > last || last - first >= MAX_DAYS) {
      throw new Refusal(
        'invalid_request',
        `from: must be within ${MAX_DAYS} days before to`,
        'from',
      );
    }
    const rows = await readUsage(this.store, keyToRead(caller, query), first, last);
    return pageOf(rows, rows.length, ({ day }) => day);
  }
}
