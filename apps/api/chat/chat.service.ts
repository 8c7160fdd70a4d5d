import { finished } from 'node:stream';
import { Inject, Injectable } from '@nestjs/common';
import type { Response } from 'express';
import { confirmations, type Conversation, pendingAction } from '#chat';
import { type ApiKey, ConfigError, type LiveConfig } from '#config';
import { findSession, followEvents, type Store } from '#jobs';
import { type Approvals, JobEvent, type JobRequest, Refusal } from '#protocol';
import { CONFIG, STORE } from '../context.js';
import { OpenRequests } from '../http/open-requests.js';
import { JobsService } from '../jobs/jobs.service.js';

/** Where commands and file tools find the workspace. The host's path stays unsaid. */
const WORKSPACE = '/workspace';

@Injectable()
export class ChatService {
  constructor(
    @Inject(STORE) private readonly store: Store,
    @Inject(CONFIG) private readonly config: LiveConfig,
    private readonly jobs: JobsService,
    private readonly openRequests: OpenRequests,
  ) {}

  /** A session as CSAgent's one conversation, for the length of a request. */
  open(key: ApiKey, session: string, response: Response): Conversation {
    const signal = this.openRequests.signalFor(response);
    return {
      root: WORKSPACE,
      submit: async (request) => {
        const chat = { ...request, session, approvals: this.approvalsFor(request) };
        const { job } = await this.jobs.submit(key, chat, undefined);
        response.location(`/v1/jobs/${job.id}`);
        this.store.metrics.sseClients.inc();
        finished(response, () => this.store.metrics.sseClients.dec());
        return this.events(job.id, signal);
      },
      confirm: (allowed) => this.confirm(key.name, session, allowed, signal).catch(unlessSettled),
    };
  }

  private approvalsFor(request: JobRequest): Approvals {
    try {
      const agent = this.config.agent(request.agent);
      return agent ? confirmations(agent) : {};
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      throw new Refusal('invalid_request', `The agent's file is broken: ${error.message}`);
    }
  }

  /** What is pending is read from the log, so any API process can take the answer. */
  private async confirm(
    key: string,
    session: string,
    allowed: boolean,
    signal: AbortSignal,
  ): Promise<boolean> {
    const id = (await findSession(this.store, key, session)).session.active_job;
    if (id === null) return false;
    const { job, lastEventId } = await this.jobs.get(key, id);
    if (job.status !== 'waiting') return false;
    const action = await pendingAction(this.events(id, signal, lastEventId));
    if (signal.aborted) throw new Refusal('unavailable', 'The server is closing.');
    if (action === undefined) return false;
    await this.jobs.answer(key, id, action, { decision: allowed ? 'allow' : 'reject' });
    return true;
  }

  private async *events(
    job: string,
    signal: AbortSignal,
    last = Infinity,
  ): AsyncGenerator<JobEvent> {
    for await (const frames of followEvents(this.store, job, 0, signal)) {
      for (const { id, json } of frames) {
        // A newer worker may write types that this process does not know.
        const event = JobEvent.safeParse(JSON.parse(json)).data;
        if (event) yield event;
        if (id === last) return;
      }
    }
  }
}

/** There is no such session, or another answer came first. */
function unlessSettled(error: unknown): false {
  if (error instanceof Refusal && ['not_found', 'conflict'].includes(error.code)) return false;
  throw error;
}
