import { finished } from 'node:stream';
import { Inject, Injectable } from '@nestjs/common';
import type { Response } from 'express';
import { type ApiKey, ConfigError, type LiveConfig } from '#config';
import {
  confirmations,
  type Conversation,
  openTask,
  pendingAction,
  type Task,
} from '#facades/csagent';
import {
  type Approvals,
  type InputFile,
  type Job,
  JobEvent,
  type JobRequest,
  Refusal,
} from '#protocol';
import { findSession, followEvents, type Store } from '#store';
import { CONFIG, STORE } from '../context.js';
import { FilesService } from '../files/files.service.js';
import { OpenRequests } from '../http/open-requests.js';
import { JobsService } from '../jobs/jobs.service.js';

/** Where commands and file tools find the workspace. The host's path stays unsaid. */
const WORKSPACE = '/workspace';

@Injectable()
export class ChatService {
  constructor(
    @Inject(STORE) private readonly store: Store,
    @Inject(CONFIG) private readonly config: LiveConfig,
    private readonly files: FilesService,
    private readonly jobs: JobsService,
    private readonly openRequests: OpenRequests,
  ) {}

  /** A session as CSAgent's one conversation, for the length of a request. */
  open(key: ApiKey, session: string, response: Response): Conversation {
    const signal = this.openRequests.signalFor(response);
    return {
      root: WORKSPACE,
      submit: async (request, taskName) => {
        const task = taskName === undefined ? undefined : openTask(taskName, request.prompt);
        const chat = {
          ...request,
          session,
          approvals: this.approvalsFor(request),
          files: task?.files ?? [],
          track_changes: false,
          extra_instructions: task?.instructions,
        };
        const { job } = await this.jobs.submit(key, chat, undefined);
        response.location(`/v1/jobs/${job.id}`);
        this.store.metrics.sseClients.inc();
        finished(response, () => this.store.metrics.sseClients.dec());
        const events = this.events(job.id, signal);
        return task ? this.recorded(events, task, job) : events;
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

  /** Keeps a task's files up to date for as long as the events are read. */
  private async *recorded(
    events: AsyncIterable<JobEvent>,
    task: Task,
    job: Job,
  ): AsyncGenerator<JobEvent> {
    const session = await findSession(this.store, job.key, job.session);
    const save = ({ path, content }: InputFile): Promise<unknown> =>
      this.files.write(session, path, Buffer.from(content));
    let hasStarted = false;
    for await (const event of events) {
      hasStarted ||= event.type === 'job.started';
      if (hasStarted) yield* await task.record(event, save);
      yield event;
    }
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
