// One call of a tool that waits for a job: its progress, and the forms that it puts to the user.
import {
  type CallToolResult,
  CLIENT_CAPABILITIES_META_KEY,
  inputRequired,
  type InputRequiredResult,
  type ServerContext,
} from '@modelcontextprotocol/server';
import { z } from 'zod';
import { oneLine, withTimeout } from '#base';
import { callTitle, explainFailure, type Job, JobId, parseField } from '#protocol';
import type { Door } from '../door/index.js';
import {
  isAtRest,
  JobWatch,
  listAwaitedActions,
  TRUNCATION_NOTE,
  type WatchedItem,
} from '../door/watch.js';
import { submitForms, toForms } from './forms.js';
import { toJobResult, toText } from './results.js';

/** The official client fails a call at its eleventh form, and its caller would lose the job's id. */
const MAX_FORMS = 8;
const PROGRESS_CHARS = 200;

/** It needs no signature, since it names only a job, and the key decides which jobs are found. */
const RequestState = z
  .string()
  .transform((text) => text.split(' '))
  .pipe(z.tuple([JobId, z.coerce.number<string>().int()]));

const Elicitation = z.object({
  [CLIENT_CAPABILITIES_META_KEY]: z.object({
    elicitation: z.looseObject({}).refine((modes) => 'form' in modes || !('url' in modes)),
  }),
});

export type ToolResult = CallToolResult | InputRequiredResult;

export class JobCall {
  /** The job of a call that the client repeats, with the form that its user has filled in. */
  readonly resumedJob: string | undefined;
  private readonly formsAsked: number;

  constructor(
    private readonly door: Door,
    private readonly request: ServerContext['mcpReq'],
    private readonly bodyBytes: number,
  ) {
    const state = parseField('requestState', RequestState.optional(), request.requestState());
    [this.resumedJob, this.formsAsked = 0] = state ?? [];
  }

  /** Waits for a job that this call has made, and reports it from its start. */
  waitForNew(job: Job, seconds: number): Promise<ToolResult> {
    return this.wait(new JobWatch(this.door, job.id, this.bodyBytes), job, seconds);
  }

  /** Waits for a job that exists, once `answer` or the user's form has been given to it. */
  async waitFor(
    id: string,
    seconds: number,
    answer?: (job: Job) => Promise<unknown>,
  ): Promise<ToolResult> {
    const { jobs } = this.door.errand;
    const watch = new JobWatch(this.door, id, this.bodyBytes);
    await this.door.reserve('job');
    if (seconds > 0) await watch.catchUp();
    const job = await jobs.get(id);
    if (this.resumedJob) {
      const refusal = await submitForms(jobs, job, this.request.inputResponses).catch(
        (error: unknown) => this.explain(error, job),
      );
      if (refusal) return refusal;
    } else if (answer) await answer(job);
    else return this.wait(watch, job, seconds);
    return this.wait(watch, await jobs.get(id), seconds);
  }

  private async wait(watch: JobWatch, before: Job, seconds: number): Promise<ToolResult> {
    if (seconds === 0 || isAtRest(before)) return this.conclude(before, watch);
    try {
      const rested = await withTimeout(this.door.signal, seconds * 1000, (signal) =>
        this.report(watch, before, signal).catch((error: unknown) => {
          if (!signal.aborted) throw error;
        }),
      );
      return this.conclude(rested ?? (await this.door.errand.jobs.get(before.id)), watch);
    } catch (error) {
      return this.explain(error, before);
    }
  }

  /** Sends a job's progress until it rests, and gives it as it is then. */
  private async report(watch: JobWatch, job: Job, signal: AbortSignal): Promise<Job | undefined> {
    const { _meta: meta, notify } = this.request;
    const progressToken = meta?.progressToken;
    let sent = 0;
    for await (const item of watch.follow(job, signal)) {
      if (item.type === 'rest') return item.job;
      // The next notification replaces this one, so a slow reader can do without it.
      if (progressToken === undefined || this.door.response.writableNeedDrain) continue;
      const message = describeProgress(item, watch.reply);
      if (message === undefined || watch.last.id === sent) continue;
      sent = watch.last.id;
      const params = { progressToken, progress: sent, message, _meta: { errand: { job: job.id } } };
      await notify({ method: 'notifications/progress', params });
    }
    return undefined;
  }

  private conclude(job: Job, { isTruncated }: JobWatch): ToolResult {
    if (isTruncated) return toJobResult(job, TRUNCATION_NOTE);
    const [action] = listAwaitedActions(job);
    // A 2025 client has no envelope, and a server without sessions cannot ask it anything.
    const canAsk = Elicitation.safeParse(this.request.envelope).success;
    if (action?.type !== 'approval' || !canAsk || this.formsAsked >= MAX_FORMS)
      return toJobResult(job);
    const requestState = `${job.id} ${this.formsAsked + 1}`;
    return inputRequired({ inputRequests: toForms(action), requestState });
  }

  /** A failure of the call alone has to name the job, or the caller would start another. */
  private explain(thrown: unknown, { id }: Job): CallToolResult {
    const { error } = explainFailure(thrown, this.door.report);
    const content = toText(error.message, `Call get_job to see where the job ${id} stands.`);
    return { content, structuredContent: { id, error }, isError: true };
  }
}

/** A line for a status bar. */
function describeProgress(item: WatchedItem, reply: string): string | undefined {
  switch (item.type) {
    case 'start':
      return `The job ${item.job} has started.`;
    case 'text':
      return oneLine(reply.slice(-PROGRESS_CHARS).toWellFormed(), PROGRESS_CHARS);
    case 'retraction':
      return 'The model is asked again.';
    case 'step':
      return `Step ${item.step}`;
    case 'call':
      return `${callTitle(item.call)} (${item.call.status})`;
    case 'output':
    case 'stage_output':
      return oneLine(item.text, PROGRESS_CHARS);
    case 'setup':
    case 'check':
      return `The ${item.type} ${item.passed ? 'passed' : 'failed'}.`;
    case 'warning':
      return oneLine(item.message, PROGRESS_CHARS);
    default:
      return undefined;
  }
}
