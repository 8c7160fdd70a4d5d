import { All, Inject, Res } from '@nestjs/common';
import type { LiveConfig } from '#config';
import type * as AgentCpp from '#facades/agent-cpp';
import { Service } from '#service';
import { CONFIG } from './context.js';
import { AnyQuery, DoorController, type DoorResponse, Doors } from './http/doors.js';
import { Caller } from './http/parameters.js';

const loadAgentCpp = (): Promise<typeof AgentCpp> => import('#facades/agent-cpp');

/** CSAgent's routes are under /api too, so these are named by their first part. */
const AREAS =
  'input session data models provider providers tools channel channels fs settings todos';

@DoorController('api', loadAgentCpp)
export class AgentCppController {
  constructor(
    @Inject(CONFIG) private readonly config: LiveConfig,
    private readonly service: Service,
    private readonly doors: Doors,
  ) {}

  @All(AREAS.split(' ').flatMap((area) => [area, `${area}/*rest`]))
  async answer(@Caller(AnyQuery) caller: Caller, @Res() response: DoorResponse): Promise<void> {
    const { user: key, path } = response.req;
    const { model, code_model } = this.config.settings();
    const host: AgentCpp.AgentCppHost = {
      ...this.doors.open(caller, response),
      choices: this.service.choices(key),
      channels: () => this.service.channels(key),
      defaultModel: model ?? code_model,
    };
    const { answerAgentCpp } = await loadAgentCpp();
    await answerAgentCpp(host, path.slice('/api/'.length).replace(/\/$/, ''));
  }
}
