import { Inject, Injectable } from '@nestjs/common';
import type { Response } from 'express';
import { approvalUnder } from '#agent';
import { type Agent, type ApiKey, ConfigError, type LiveConfig } from '#config';
import type { ChatHost } from '#facades/csagent';
import { type Approvals, Refusal } from '#protocol';
import { Service } from '#service';
import { BUILT_IN_FACTS } from '#tools';
import { CONFIG } from '../context.js';
import { OpenRequests } from '../http/open-requests.js';

@Injectable()
export class ChatService {
  constructor(
    @Inject(CONFIG) private readonly config: LiveConfig,
    private readonly service: Service,
    private readonly openRequests: OpenRequests,
  ) {}

  /** Hosts a session as CSAgent's one conversation, for the length of a request. */
  host(key: ApiKey, session: string, response: Response): ChatHost {
    return {
      errand: this.service.as(key),
      session,
      // Commands and file tools find the workspace here. The host's own path is not told.
      root: '/workspace',
      signal: this.openRequests.signalFor(response),
      jobFields: () => ({ approvals: this.readApprovals(), track_changes: false }),
      onAccepted: ({ id }) => {
        response.location(`/v1/jobs/${id}`);
        this.openRequests.countAsStream(response);
      },
    };
  }

  private readApprovals(): Approvals {
    try {
      const agent = this.config.agent('default');
      return agent ? chooseApprovals(agent) : {};
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      throw new Refusal('invalid_request', `The agent's file is broken: ${error.message}`);
    }
  }
}

/** The tools that CSAgent confirms ask, unless the agent's file has a rule of its own for one. */
export function chooseApprovals({ approvals, yolo }: Pick<Agent, 'approvals' | 'yolo'>): Approvals {
  if (yolo) return {};
  const policy = { agent: approvals, job: {}, defaults: { '*': 'ask' } } as const;
  const asking = BUILT_IN_FACTS.filter(
    ({ name, asks }) => asks && approvalUnder(policy, name) === 'ask',
  );
  return Object.fromEntries(asking.map(({ name }) => [name, 'ask']));
}
