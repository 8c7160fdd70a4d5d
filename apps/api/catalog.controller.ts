import { Controller, Get, Inject, Query } from '@nestjs/common';
import { z } from 'zod';
import type { ApiKey, LiveConfig } from '#config';
import { AgentInfo, type List, listSchema, ModelInfo, pageOf } from '#protocol';
import { Caller } from './auth/caller.js';
import { CONFIG, MODELS, type ModelLister } from './context.js';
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
  constructor(
    @Inject(CONFIG) private readonly config: LiveConfig,
    @Inject(MODELS) private readonly listModels: ModelLister,
  ) {}

  @Get('agents')
  @Answers('List the agents, by name', { 200: listSchema(AgentInfo) })
  agents(
    @Caller() caller: ApiKey,
    @Query({ schema: NamesQuery }) query: NamesQuery,
  ): List<AgentInfo> {
    const agents = this.config.agents().filter(({ name }) => caller.agents?.includes(name) ?? true);
    return pageByName(
      agents.map(({ name, description = null, model = null }) => ({ name, description, model })),
      query,
    );
  }

  @Get('models')
  @Answers('List the models, by name', { 200: listSchema(ModelInfo) })
  async models(
    @Caller() caller: ApiKey,
    @Query({ schema: NamesQuery }) query: NamesQuery,
  ): Promise<List<ModelInfo>> {
    return pageByName(caller.models?.map((name) => ({ name })) ?? (await this.listModels()), query);
  }
}

function pageByName<T extends { name: string }>(
  items: T[],
  { limit, after = '' }: NamesQuery,
): List<T> {
  const rest = items
    .filter(({ name }) => name > after)
    .toSorted((a, b) => (a.name < b.name ? -1 : 1));
  return pageOf(rest, limit, ({ name }) => name);
}
