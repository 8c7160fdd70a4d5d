import { Get, Param } from '@nestjs/common';
import { z } from 'zod';
import {
  AgentDetails,
  AgentInfo,
  DailyUsage,
  type List,
  listSchema,
  ModelInfo,
  ShownConfig,
  UsageRange,
} from '#protocol';
import { Answers, KeyedController } from './http/openapi.js';
import { Caller, KeyQuery, pageFields } from './http/parameters.js';

const NamesQuery = KeyQuery.extend(pageFields(z.string().max(200), 1000));
const UsageQuery = KeyQuery.extend(UsageRange.shape);

@KeyedController('v1')
export class CatalogController {
  @Get('agents')
  @Answers('List the agents, by name', { 200: listSchema(AgentInfo) })
  agents(@Caller(NamesQuery) caller: Caller<typeof NamesQuery>): Promise<List<AgentInfo>> {
    return caller.agents(caller.query).firstPage();
  }

  @Get('agents/:name')
  @Answers("Get an agent's settings, tools and MCP servers", { 200: AgentDetails })
  agent(@Caller() caller: Caller, @Param('name') name: string): Promise<AgentDetails> {
    return caller.agent(name);
  }

  @Get('config')
  @Answers('Get the settings, providers and models in force, for admins', { 200: ShownConfig })
  config(@Caller() caller: Caller): Promise<ShownConfig> {
    return caller.config();
  }

  @Get('models')
  @Answers('List the models, by name', { 200: listSchema(ModelInfo) })
  models(@Caller(NamesQuery) caller: Caller<typeof NamesQuery>): Promise<List<ModelInfo>> {
    return caller.models(caller.query).firstPage();
  }
}

@KeyedController('v1/usage')
export class UsageController {
  @Get()
  @Answers('List tokens and cost by day and model, newest first', { 200: listSchema(DailyUsage) })
  list(@Caller(UsageQuery) caller: Caller<typeof UsageQuery>): Promise<List<DailyUsage>> {
    return caller.usage(caller.query).firstPage();
  }
}
