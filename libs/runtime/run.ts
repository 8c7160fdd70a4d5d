import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Gate,
  type Halt,
  haltFromSignal,
  type Model,
  ModelError,
  OutageError,
  promptMessage,
  type Run,
  runLoop,
  stall,
  toToolSpec,
  type Waiting,
} from '#agent';
import { errorMessage, withTimeout } from '#base';
import { ConfigError } from '#config';
import { ForgeError } from '#forges';
import { attachImages, findLessons, readFolder, seedConversation, startingCut } from '#memory';
import { validate } from '#models/schema';
import { failure, type Lesson, NewerFormatError, type StandingAnswers } from '#protocol';
import { MissingProgramError, sandboxForKey } from '#sandbox';
import { fitMessageImages } from '#tools';
import {
  type DiskGuard,
  DiskLimitError,
  markSyncTold,
  PathError,
  prepareWorkspace,
  PushError,
  RepoError,
  UNGUARDED,
} from '#workspace';
import { createCheck } from './check.js';
import {
  createEnvironment,
  type JobFolders,
  SetupError,
  type SetUpOptions,
  setUpWorkspace,
} from './environment.js';
import { chooseModel, listReservedOptions } from './models.js';
import { buildPolicy, findJobAgent, mergeStanding, usableTools } from './permissions.js';
import { advice, instructions, terms } from './prompts.js';
import { openNotes } from './push-notes.js';
import { findTarget, pushWork, vetForge } from './push.js';
import { describeWorkspace, openRepository } from './repository.js';
import type { Services } from './services.js';
import { applyShellNames, describeUnknownRules } from './tool-rules.js';
import { openToolbox, type ToolboxOptions } from './toolbox.js';

/** How long a job whose tools hold state, such as a browser or a server, waits in its slot. */
const STATE_GRACE_MS = 30_000;
const ASK_AGAIN_MS = 2000;
const SETUP_ERRORS = [SetupError, RepoError, ConfigError, NewerFormatError, MissingProgramError];

export interface RunOptions extends ToolboxOptions, SetUpOptions, Pick<Run, 'drain' | 'traceCall'> {
  id: string;
  standing: StandingAnswers;
  /** The same answers, by the key that gave them. A local folder has no keys. */
  standingByKey?: Map<string, StandingAnswers>;
  folders: JobFolders;
  /** The agent that the session's job before this one named, if this one names none. */
  previousAgent?: string;
  /** A local folder has none: its disk is the user's to fill. */
  disk?: DiskGuard;
  /** Lets the job wait out an outage of its models. A local folder has none, and fails quickly. */
  gate?: Gate;
  /** Gives the model a span for each call, if the job is traced. */
  traceModel?: (model: Model) => Model;
  /** Waits for an answer without giving the job up. It gives true once the log has the answer. */
  linger?: (halt: Waiting, until: AbortSignal) => Promise<boolean>;
  /** No other job needs the slot, so the job lingers even if all it could lose is files in /tmp. */
  alwaysLingers?: boolean;
}

/** Starts a job, or goes on with it from its log. */
export async function runJob(services: Services, options: RunOptions): Promise<Halt> {
  try {
    return await assembleAndRun(services, options);
  } catch (error) {
    if (options.signal.aborted) return haltFromSignal(options.signal);
    if (error instanceof OutageError) return stall(options.log, error, options.input.limits);
    if (error instanceof ModelError) return failure('model_error', error.message, error.retryable);
    if (error instanceof ForgeError) return failure('push_failed', error.message);
    if (error instanceof PushError) {
      const message = `The session's last push could not be confirmed. ${error.message}`;
      return failure('setup_failed', message, error.retryable);
    }
    if (error instanceof DiskLimitError) {
      return failure(
        'setup_failed',
        `The workspace could not be set up, because ${error.message}`,
        true,
      );
    }
    if (error instanceof PathError) {
      return failure('setup_failed', `files: ${error.message}`, error.fault === 'no_space');
    }
    if (SETUP_ERRORS.some((type) => error instanceof type))
      return failure('setup_failed', errorMessage(error));
    throw error;
  }
}

async function assembleAndRun(services: Services, options: RunOptions): Promise<Halt> {
  const { key, input, standing, folders, linger, log, signal, drain, disk = UNGUARDED } = options;
  const { config } = services;
  const { gate } = options;
  const sandbox = sandboxForKey(services.sandbox, options.key);
  const { check, result_schema: schema } = input;
  const agent = findJobAgent(config, input);
  const environment = createEnvironment({ key: options.key, sandbox, disk }, folders, agent, input);
  const target = findTarget(config, { ...options, sandbox });
  if (input.history) {
    await disk.outlast(signal, () =>
      seedConversation(folders.memory, input.history, folders.staging),
    );
  }
  const [memory] = await Promise.all([
    readFolder(folders.memory),
    disk.outlast(signal, () => prepareWorkspace(environment.shell.workspace)),
  ]);
  const messages = [...(await attachImages(memory.path, memory.messages)), promptMessage(input)];
  const history = await fitMessageImages({ key, signal }, messages);
  const toolbox = openToolbox(services, options, { agent, environment, memory });

  /** Sets the job up, and pins in `job.started` everything that a later run must find the same. */
  async function start(): Promise<void> {
    const { vision, escalate, ...choice } = await chooseModel(
      { ...services, gate },
      input,
      agent,
      history,
      signal,
    );
    if (gate) await services.models().checkAvailable(choice.model, gate, signal);
    await vetForge(input, target, signal);
    const notes = await openNotes(environment, options, target);
    const repository = await openRepository(config, environment, options);
    const clonedTree = repository?.clonedTree;
    const setUp = await setUpWorkspace(environment, { ...options, clonedTree }, notes);
    const workspace = await describeWorkspace(environment, repository);
    // Tools are listed after the set-up, which an MCP server may need.
    const tools = await toolbox.refresh();
    const known = toolbox.listKnown();
    signal.throwIfAborted();
    log.append({
      type: 'job.started',
      data: { worker: services.worker, ...choice },
      private: {
        ...setUp,
        repo: input.repo && repository?.checkout,
        instructions: [instructions(agent, input, sandbox.confined), toolbox.serverInstructions()]
          .filter(Boolean)
          .join('\n\n'),
        terms: [workspace, terms(input)].filter(Boolean).join('\n') || undefined,
        tools: tools.map(toToolSpec),
        usable: usableTools(agent, log.state),
        ...(process.platform !== 'linux' && { platform: process.platform }),
        policy: applyShellNames(buildPolicy(config.settings(), agent, input.approvals), known),
        standing: agent.approvers
          ? mergeStanding(agent.approvers.map((name) => options.standingByKey?.get(name) ?? {}))
          : standing,
        inherited: input.grant.ancestors,
        options: input.model_options,
        think: input.think,
        vision,
        escalate,
        cut: startingCut(memory),
      },
    });
    const reserved = listReservedOptions(config.settings(), choice.model, input);
    if (reserved.length > 0) {
      const message = `These options cannot be set, so they are left out: ${reserved.join(', ')}.`;
      log.append({ type: 'warning', data: { code: 'option_dropped', message } });
    }
    // A child is handed its parent's rules, and the parent has warned of those.
    const written = input.grant.ancestors.length > 0 ? {} : input.approvals;
    for (const message of describeUnknownRules({ ...agent.approvals, ...written }, known)) {
      log.append({ type: 'warning', data: { code: 'unknown_tool_rule', message } });
    }
    if (options.previousAgent !== undefined) {
      const message = `This job names no agent, so it runs as default. The session's last job ran as ${options.previousAgent}.`;
      log.append({ type: 'warning', data: { code: 'agent_changed', message } });
    }
    for (const name of memory.damaged) {
      const message = `${name} is unreadable. It counts as empty, and is kept as ${name}.bad.`;
      log.append({ type: 'warning', data: { code: 'memory_damaged', message } });
    }
    if (repository?.hasNews) {
      await log.sync();
      await disk.outlast(signal, () => markSyncTold(environment.repoContext()));
    }
  }

  async function work(): Promise<Halt> {
    await (log.state.start ? toolbox.refresh() : start());
    toolbox.warmUp();
    const runCheck = check && createCheck(environment, check, log);
    const model = withFittedImages(services.models().as(key, gate), key, log);
    const run: Run = {
      log,
      model: options.traceModel?.(model) ?? model,
      traceCall: options.traceCall,
      findTool: toolbox.findTool,
      beforeStep: toolbox.beforeStep,
      advise: createAdviser(memory.lessons, history, log),
      validateResult: schema && ((value) => validate(schema, value, { key, signal })),
      check: runCheck && ((limited) => toolbox.stopForCheck().then(() => runCheck(limited))),
      history,
      limits: input.limits,
      signal,
      drain,
    };
    for (;;) {
      const halt = await runWithGrace(run, toolbox.holdsState);
      if (halt.status !== 'waiting' || !linger) return halt;
      if (!options.alwaysLingers && !(await toolbox.holdsState())) return halt;
      const wait = (over: AbortSignal): Promise<boolean> =>
        linger(halt, AbortSignal.any([over, signal]));
      if (!(await withTimeout(drain, STATE_GRACE_MS, wait))) return halt;
    }
  }

  // The job's processes have ended before its files are committed, so they cannot change them.
  const halt = await work().finally(() => toolbox.close());
  if (halt.status !== 'completed' || !input.push || !target) return halt;
  return (await pushWork({ ...options, request: input.push, target, environment })) ?? halt;
}

/** Runs the loop, and keeps a job whose tools hold state in its slot through a short outage. */
async function runWithGrace(run: Run, holdsState: () => Promise<boolean>): Promise<Halt> {
  let grace: { step: number; endsAt: number } | undefined;
  for (;;) {
    const halt = await runLoop(run);
    if (halt.status !== 'stalled' || !(await holdsState())) return halt;
    const { step } = run.log.state;
    if (grace?.step !== step) grace = { step, endsAt: performance.now() + STATE_GRACE_MS };
    if (performance.now() > grace.endsAt) return halt;
    await sleep(ASK_AGAIN_MS, undefined, { signal: run.signal });
  }
}

/** The images of a message come after the history's have been fitted to what servers take. */
function withFittedImages(model: Model, key: string, log: Run['log']): Model {
  return {
    ...model,
    async reply(request, listener, signal) {
      const hasImages = log.state.steering.added.some((message) => message.private.images[0]);
      if (!hasImages) return model.reply(request, listener, signal);
      const messages = await fitMessageImages({ key, signal }, request.messages);
      return model.reply({ ...request, messages }, listener, signal);
    },
  };
}

/** Adds to a failed call's result the lessons that bear on it and that the model has not seen. */
function createAdviser(lessons: Lesson[], history: Run['history'], log: Run['log']): Run['advise'] {
  return (call, error) => {
    const inView = [...history, ...log.state.messages].slice(log.state.cut.dropped);
    const unseen = findLessons(lessons, call, error).filter(
      ({ summary }) => !inView.some(({ content }) => content?.includes(`\n- ${summary}`)),
    );
    return unseen.length > 0 ? advice(unseen) : undefined;
  };
}
