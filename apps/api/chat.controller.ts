import { Catch, Get, Inject, Post, Req, Res, UseFilters } from '@nestjs/common';
import {
  ApiBody,
  ApiConsumes,
  ApiOperation,
  ApiProduces,
  ApiQuery,
  ApiResponse,
} from '@nestjs/swagger';
import type { Request, Response } from 'express';
import { z } from 'zod';
import { approvalUnder } from '#agent';
import { type Agent, ConfigError, type LiveConfig } from '#config';
import { answerChat, answerConfirm, type ChatHost, refuse } from '#facades/csagent';
import { type Approvals, isLargeJob, Refusal, SessionName } from '#protocol';
import { BUILT_IN_FACTS } from '#tools';
import { CONFIG } from './context.js';
import { ErrorFilter } from './http/error.filter.js';
import { MAX_BODY_BYTES } from './http/json-body.js';
import { OpenRequests } from './http/open-requests.js';
import { KeyedController } from './http/openapi.js';
import { Caller } from './http/parameters.js';
import { mostBodyBytes, Reads, Shares } from './http/shares.js';

/** This is not strict, because CSAgent ignores parameters that it does not know. */
export const ChatQuery = z.object({ session: SessionName.default('chat') });
export type Chatter = Caller<typeof ChatQuery>;

const TEXT = { type: 'string' };

@Catch()
export class PlainErrorFilter extends ErrorFilter {
  protected override refuse = refuse;
}

@KeyedController('api')
@UseFilters(PlainErrorFilter)
@ApiResponse({ status: 'default', description: 'An error, in plain text' })
export class ChatController {
  constructor(
    @Inject(CONFIG) private readonly config: LiveConfig,
    private readonly openRequests: OpenRequests,
    private readonly shares: Shares,
  ) {}

  @Get('chat')
  @ApiOperation({ summary: "Run a prompt, and follow it in CSAgent's events" })
  @ApiQuery({ name: 'prompt', type: String })
  @ApiQuery({ name: 'task', type: String, required: false })
  @ApiProduces('text/event-stream')
  ask(
    @Caller(ChatQuery) caller: Chatter,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    return answerChat(this.host(caller, response), request, response);
  }

  @Post('chat')
  @ApiOperation({ summary: "Run a prompt with an image, and follow it in CSAgent's events" })
  @ApiConsumes('multipart/form-data', 'application/x-www-form-urlencoded')
  @ApiBody({
    schema: {
      type: 'object',
      required: ['prompt'],
      properties: { prompt: TEXT, task: TEXT, image: { ...TEXT, format: 'binary' } },
    },
  })
  @ApiProduces('text/event-stream')
  post(
    @Caller(ChatQuery) caller: Chatter,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    return this.ask(caller, request, response);
  }

  @Post('confirm')
  @Reads('job')
  @ApiOperation({ summary: 'Answer the pending confirmation: true allows, anything else refuses' })
  @ApiConsumes('text/plain')
  @ApiBody({ schema: { ...TEXT, example: 'true' } })
  @ApiResponse({ status: 200, description: 'ok' })
  confirm(
    @Caller(ChatQuery) caller: Chatter,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    return answerConfirm(this.host(caller, response), request, response);
  }

  /** Hosts a session as CSAgent's one conversation, for the length of a request. */
  private host({ query, ...errand }: Chatter, response: Response): ChatHost {
    return {
      errand,
      session: query.session,
      // Commands and file tools find the workspace here. The host's own path is not told.
      root: '/workspace',
      signal: this.openRequests.signalFor(response),
      meterForm: (chunks) =>
        this.shares.meter(response, chunks, mostBodyBytes(response.req, MAX_BODY_BYTES)),
      jobFields: () => ({ approvals: this.readApprovals(), track_changes: false }),
      onAccepted: (job) => {
        response.location(`/v1/jobs/${job.id}`);
        // A chat holds its job to the end of the stream, so a large one keeps its share.
        if (!isLargeJob(job)) this.shares.release(response);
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
