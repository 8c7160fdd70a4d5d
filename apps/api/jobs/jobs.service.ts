import { Inject, Injectable } from '@nestjs/common';
import type { Response } from 'express';
import type { ApiKey, LiveConfig } from '#config';
import {
  type ActionAnswer,
  hasEnded,
  type Job,
  type JobRequest,
  type List,
  lowOnDisk,
  Refusal,
} from '#protocol';
import { vetRequest } from '#runtime';
import * as jobs from '#store';
import { CONFIG, DISK, type Disk, KEYS, type Keys, STORE } from '../context.js';
import { OpenRequests } from '../http/open-requests.js';
import { streamEvents } from './event-stream.js';
import type { JobsQuery, WaitQuery } from './queries.js';

/** A cancel usually takes milliseconds, so its answer can show the job as ended. */
const CANCEL_WAIT: WaitQuery = { wait: 1.5, until: 'ended' };

@Injectable()
export class JobsService {
  constructor(
    @Inject(STORE) private readonly store: jobs.Store,
    @Inject(CONFIG) private readonly config: LiveConfig,
    @Inject(KEYS) private readonly keys: Keys,
    @Inject(DISK) private readonly disk: Disk,
    private readonly openRequests: OpenRequests,
  ) {}

  async submit(
    key: ApiKey,
    request: JobRequest,
    idempotencyKey: string | undefined,
  ): Promise<jobs.Submitted> {
    if (!(await this.disk.hasRoom())) throw lowOnDisk();
    const sharesSlots = this.keys().length > 1;
    const submitted = await jobs.submitJob(this.store, {
      key,
      sharesSlots,
      request,
      input: await vetRequest(this.config, key, request),
      idempotencyKey,
    });
    if (!submitted.repeated)
      this.store.logger.info({ job: submitted.job.id, key: key.name }, 'job accepted');
    return submitted;
  }

  get(key: string, id: string): Promise<jobs.JobSnapshot> {
    return jobs.getJob(this.store, key, id);
  }

  list(key: string, filter: JobsQuery): Promise<List<Job>> {
    return jobs.listJobs(this.store, key, filter);
  }

  wait(
    snapshot: jobs.JobSnapshot,
    { wait = 0, until }: WaitQuery,
    response: Response,
  ): Promise<Job> {
    const signal = this.openRequests.signalFor(response);
    return jobs.waitForJob(this.store, snapshot, {
      seconds: wait,
      untilEnded: until === 'ended',
      signal,
    });
  }

  async cancel(key: string, id: string, response: Response): Promise<Job> {
    const snapshot = await this.get(key, id);
    await jobs.cancelJob(this.store, id);
    return this.wait(snapshot, CANCEL_WAIT, response);
  }

  async answer(key: string, id: string, action: string, answer: ActionAnswer): Promise<Job> {
    return jobs.answerAction(this.store, await this.get(key, id), action, answer);
  }

  async stream(
    { job, lastEventId }: jobs.JobSnapshot,
    after: number,
    response: Response,
  ): Promise<void> {
    if (hasEnded(job.status) && after >= lastEventId) {
      response.status(204).end();
      return;
    }
    if (after > lastEventId) {
      throw new Refusal(
        'invalid_request',
        `This job has only ${lastEventId} events so far.`,
        'after',
      );
    }
    const signal = this.openRequests.signalFor(response);
    this.store.metrics.sseClients.inc();
    try {
      await streamEvents(response, jobs.followEvents(this.store, job.id, after, signal), signal);
    } finally {
      this.store.metrics.sseClients.dec();
    }
  }
}
