import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { closeOpenCalls, type Halt, haltOf, type Log, Stop } from '#agent';
import { messageOf, randomId, unlessAborted } from '#base';
import { ConfigError } from '#config';
import { openTask } from '#facades/csagent';
import {
  type Action,
  type ActionAnswer,
  failure,
  type InputFile,
  type Job,
  JobEvent,
  JobInput,
  type Outcome,
  parseOrThrow,
  Refusal,
  type StandingAnswers,
} from '#protocol';
import { distill, runJob, type Services } from '#runtime';
import { borrowWorkspace, writeFile } from '#workspace';
import type { Header } from './file-log.js';
import { stateFolder } from './instance.js';
import { openJournal, withStaging } from './journal.js';

export interface Place {
  /** The user's directory, with no link in its path. */
  workspace: string;
  /** Without one, the conversation is kept in `scratch`, and ends with it. */
  memory?: string;
  /** Of this conversation alone, outside the workspace. */
  scratch: string;
  /** A cancelled turn leaves no trace in the conversation. */
  forgetsCancelled?: boolean;
}

export type TurnRequest = Pick<JobInput, 'prompt'> &
  Partial<Pick<JobInput, 'images' | 'model' | 'dry_run'>> & {
    /** The name of CSAgent's task folder. */
    task?: string;
  };

export interface Audience {
  /** Gets the same events as a reader of a job does, the final one included. */
  onEvent: (event: JobEvent) => void;
  /** Asked about one action at a time, in the order of the calls. */
  ask: (action: Action) => Promise<ActionAnswer>;
  /** Cancels the turn. */
  signal: AbortSignal;
}

export interface Conversation {
  /** One at a time. Throws a `Refusal` for a request that is not valid. */
  run(request: TurnRequest, audience: Audience): Promise<Job>;
  /** Updates the summary. False if there was nothing to do. */
  distill(signal: AbortSignal): Promise<boolean>;
}

type Waiting = Extract<Halt, { status: 'waiting' }>;

/** Jobs in the user's own directory, run by this process with their logs in files. */
export async function openConversation(services: Services, place: Place): Promise<Conversation> {
  const { workspace, scratch, memory = join(scratch, 'memory') } = place;
  if (existsSync(memory) && !statSync(memory).isDirectory()) {
    throw new ConfigError(`The memory folder ${memory} is a file.`);
  }
  borrowWorkspace(workspace);
  const journals = join(place.memory ? stateFolder() : scratch, 'turns');
  const journal = await openJournal(journals, memory, services.logger.warn);
  await journal.recover();
  let standing: StandingAnswers = {};

  async function run({ task, ...request }: TurnRequest, audience: Audience): Promise<Job> {
    const input = inputOf(services, request);
    if (!task) return runTurn(input, [], audience);
    const notes = openTask(task, input.prompt);
    const files = { root: workspace, staging: scratch, owner: undefined };
    const save = ({ path, content }: InputFile): Promise<unknown> =>
      writeFile(files, path, Buffer.from(content));
    let saving = Promise.resolve();
    const onEvent = (event: JobEvent): void => {
      saving = saving.then(async () => {
        for (const { type, data } of await notes.record(event, save)) {
          if (type === 'warning') services.logger.warn(data.message);
        }
      });
      audience.onEvent(event);
    };
    const instructed = { ...input, extra_instructions: notes.instructions };
    return runTurn(instructed, notes.files, { ...audience, onEvent }).finally(() => saving);
  }

  async function runTurn(input: JobInput, files: InputFile[], audience: Audience): Promise<Job> {
    const header = { id: `job_${randomId(20)}`, input };
    const createdAt = new Date().toISOString();
    const broken = new AbortController();
    const signal = AbortSignal.any([audience.signal, broken.signal]);
    const actions = new Map<string, Action>();
    let count = 0;
    const tell = ({ type, at, data }: { type: string; at: string; data: unknown }): void =>
      audience.onEvent(JobEvent.parse({ id: ++count, type, job: header.id, at, data }));
    const log = journal.begin(header, {
      onEntry(entry) {
        if (entry.type === 'action.required') actions.set(entry.data.id, entry.data);
        tell(entry);
      },
      onFailure: (error) =>
        broken.abort(
          new Stop(failure('internal', `The log cannot be written (${messageOf(error)}).`)),
        ),
    });

    async function settle(halt: Waiting): Promise<boolean> {
      const action = actions.get(halt.blockedOn);
      if (!action) throw new Error(`The log has no action ${halt.blockedOn}.`);
      log.append({ type: 'job.waiting', data: { actions: halt.actions } });
      // "Always" also answers the later calls of the same reply.
      const known = log.state.start?.standing[action.name];
      const answer: ActionAnswer = known
        ? { decision: known === 'allow' ? 'allow' : 'reject' }
        : await unlessAborted(audience.ask(action), signal);
      recordAnswer(log, action, answer);
      log.append({ type: 'job.resumed', data: { worker: services.worker, reason: 'action' } });
      return true;
    }

    async function work(): Promise<Outcome> {
      for (;;) {
        const halt = await runJob(services, {
          key: 'local',
          input,
          loadFiles: () => Promise.resolve(files),
          siblings: () => Promise.resolve([]),
          standing,
          log,
          folders: { workspace, memory, staging: scratch },
          signal,
          linger: settle,
        });
        if (halt.status === 'waiting') await settle(halt);
        else if (halt.status !== 'paused') return halt;
      }
    }

    try {
      const outcome = await work().catch((error: unknown) => outcomeOf(error, signal));
      closeOpenCalls(log);
      standing = log.state.start?.standing ?? standing;
      // An unanswered prompt would be sent again as part of the next one.
      const isUnanswered = log.state.messages.length === 0;
      const isForgotten = outcome.status === 'cancelled' && place.forgetsCancelled;
      if (isUnanswered || isForgotten) await journal.discard(header);
      else await journal.commit(header, log);
      const job = describe(header, log, outcome, createdAt);
      tell({ type: `job.${job.status}`, at: new Date().toISOString(), data: job });
      return job;
    } finally {
      log.close();
    }
  }

  return {
    run,
    distill: async (signal) =>
      existsSync(memory) &&
      withStaging(memory, (staging) =>
        distill(services, {
          folders: { memory, staging },
          forced: false,
          onUsage: () => undefined,
          signal,
        }),
      ),
  };
}

function inputOf({ config }: Services, request: TurnRequest): JobInput {
  return parseOrThrow(
    JobInput,
    { ...request, limits: config.agent('default')?.limits },
    ({ field, message }) => new Refusal('invalid_request', message, field),
  );
}

function recordAnswer(log: Log, { id }: Action, { decision, reason }: ActionAnswer): void {
  log.append({
    type: 'action.resolved',
    data: { id, outcome: decision?.startsWith('allow') ? 'allowed' : 'rejected' },
    private: { always: decision === 'allow_always' || decision === 'never', reason },
  });
}

function outcomeOf(error: unknown, signal: AbortSignal): Outcome {
  const halt = signal.aborted ? haltOf(signal) : undefined;
  if (halt?.status === 'cancelled' || halt?.status === 'failed') return halt;
  return failure('internal', messageOf(error));
}

function describe({ id, input }: Header, { state }: Log, outcome: Outcome, createdAt: string): Job {
  return {
    id,
    status: outcome.status,
    key: 'local',
    session: 'local',
    agent: input.agent,
    model: state.start?.model ?? null,
    prompt: input.prompt,
    output: outcome.status === 'completed' ? (state.answer ?? null) : null,
    result: null,
    error: outcome.status === 'failed' ? outcome.error : null,
    actions: [],
    child_actions: [],
    repo: null,
    last_check: null,
    changes: null,
    files_used: [...state.filesUsed],
    steps: state.step,
    parent: null,
    usage: state.usage,
    metadata: {},
    created_at: createdAt,
    started_at: state.start ? createdAt : null,
    ended_at: new Date().toISOString(),
  };
}
