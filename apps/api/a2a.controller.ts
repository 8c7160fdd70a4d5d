import { All, Get, Inject, Param, Post, Res } from '@nestjs/common';
import type { Response } from 'express';
import { publicOrigin } from '#base/http';
import type { LiveConfig } from '#config';
import type * as A2a from '#facades/a2a';
import { type AgentInfo, DEFAULT_AGENT, Refusal } from '#protocol';
import { listAgents } from '#runtime';
import { CONFIG } from './context.js';
import { AnyQuery, DoorController, type DoorResponse, Doors } from './http/doors.js';
import { withInlineDiffs } from './http/inline-diffs.js';
import { Access } from './http/key.guard.js';
import { MANIFEST } from './http/manifest.js';
import { Caller } from './http/parameters.js';

const CARD = '.well-known/agent-card.json';

const loadA2a = (): Promise<typeof A2a> => import('#facades/a2a');

@DoorController('', loadA2a)
export class A2aController {
  constructor(
    @Inject(CONFIG) private readonly config: LiveConfig,
    private readonly doors: Doors,
  ) {}

  @Get(CARD)
  @Access('open')
  async publicCard(@Res() response: Response): Promise<void> {
    const [agent] = listAgents(this.config, { agents: [DEFAULT_AGENT] });
    if (!agent) throw new Refusal('unavailable', "The default agent's file is broken.");
    (await loadA2a()).answerCard(this.host(agent, response), response.req, response);
  }

  @Get(`a2a/:agent/${CARD}`)
  async card(
    @Caller(AnyQuery) caller: Caller,
    @Param('agent') name: string,
    @Res() response: Response,
  ): Promise<void> {
    const { answerCard, findAgent } = await loadA2a();
    answerCard(this.host(await findAgent(caller, name), response), response.req, response);
  }

  @Post('a2a/:agent')
  @Access('unmetered')
  jsonRpc(
    @Caller(AnyQuery) caller: Caller,
    @Param('agent') name: string,
    @Res() response: DoorResponse,
  ): Promise<void> {
    return this.answer(caller, name, '', response);
  }

  @All('a2a/:agent/*path')
  @Access('unmetered')
  rest(
    @Caller(AnyQuery) caller: Caller,
    @Param('agent') name: string,
    @Param('path') path: string[],
    @Res() response: DoorResponse,
  ): Promise<void> {
    return this.answer(caller, name, `/${path.join('/')}`, response);
  }

  private async answer(
    caller: Caller,
    name: string,
    path: string,
    response: DoorResponse,
  ): Promise<void> {
    const { answerA2a, findAgent, isCancel } = await loadA2a();
    const door = await this.doors.openForAnyCall(withInlineDiffs(caller), response, (body) =>
      isCancel(response.req, path, body),
    );
    await answerA2a(door, this.host(await findAgent(caller, name), response), path);
  }

  private host(agent: AgentInfo, { req }: Response): A2a.A2aHost {
    const baseUrl = this.config.settings().public_url ?? publicOrigin(req.headers);
    return { agent, baseUrl, version: MANIFEST.version };
  }
}
