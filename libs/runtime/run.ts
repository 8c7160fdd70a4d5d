import { type Halt, haltOf, type Log, ModelError, type Run, runLoop } from '#agent';
import { ConfigError } from '#config';
import { attachImages, readFolder } from '#memory';
import { validate } from '#models/schema';
import {
  failure,
  type InputFile,
  type JobInput,
  NewerFormatError,
  type StandingAnswers,
} from '#protocol';
import type { Shell, Sibling } from '#tools';
import { PathError, prepareWorkspace, RepoError } from '#workspace';

import { adviser } from './advice.js';
import type { Children } from './delegate.js';
import { maskOf } from './mask.js';
import { promptMessage } from './remember.js';
import { agentFor } from './rights.js';
import type { Services } from './services.js';
import { startJob } from './start.js';
import { openToolbox } from './toolbox.js';
import { checkOf, SetupError } from './work.js';

/** How long a job whose tools hold state, such as a browser, waits for an answer in its slot. */
const STATE_GRACE_MS = 30_000;

export interface RunOptions {
  /** Jobs of one key share MCP connections. */
  key: string;
  input: JobInput;
  /** Only called if the job has not started yet. */
  loadFiles: () => Promise<InputFile[]>;
  /** The key's other sessions. */
  siblings: () => Promise<Sibling[]>;
  standing: StandingAnswers;
  log: Log;
  folders: { workspace: string; memory: string; staging: string; repo?: string };
  /** Without a queue, a job cannot delegate. */
  children?: Children;
  signal: AbortSignal;
  drain?: AbortSignal;
  /** Waits for an answer without giving the job up. True once the log has it. */
  linger?: (halt: Extract<Halt, { status: 'waiting' }>, until: AbortSignal) => Promise<boolean>;
}

/** Starts a job, or goes on with it from its log. */
export async function runJob(services: Services, options: RunOptions): Promise<Halt> {
  try {
    return await assembleAndRun(services, options);
  } catch (error) {
    if (options.signal.aborted) return haltOf(options.signal);
    if (error instanceof ModelError) return failure('model_error', error.message, error.retryable);
    if (error instanceof RepoError) return failure('setup_failed', error.message);
    if (
      error instanceof NewerFormatError ||
      error instanceof ConfigError ||
      error instanceof SetupError
    ) {
      return failure('setup_failed', error.message);
    }
    if (error instanceof PathError) {
      return failure('setup_failed', `files: ${error.message}`, error.fault === 'no_space');
    }
    throw error;
  }
}

async function assembleAndRun(services: Services, options: RunOptions): Promise<Halt> {
  const { input, log, folders, signal, drain } = options;
  const { sandbox, config } = services;
  const agent = agentFor(config, input);
  const env = { ...input.env, ...agent.env };
  const { result_schema: schema } = input;
  const workspace = { root: folders.workspace, staging: folders.staging, owner: sandbox.owner };
  const [folder] = await Promise.all([readFolder(folders.memory), prepareWorkspace(workspace)]);
  const history = [...(await attachImages(folder.path, folder.messages)), promptMessage(input)];

  const shell: Shell = {
    workspace,
    run: (command) =>
      sandbox.run({
        network: { allow: agent.network },
        ...command,
        env: { ...env, ...command.env },
      }),
    commandSeconds: input.limits.command_seconds,
  };
  const bench = {
    shell,
    mask: maskOf([...Object.values(input.env), ...Object.values(agent.env), input.repo?.token]),
  };
  const toolbox = openToolbox(services, options, { agent, folder, bench });
  try {
    if (log.state.start) await toolbox.refresh();
    else
      await startJob(services, options, {
        agent,
        folder,
        history,
        bench,
        offered: toolbox.refresh,
      });
    const run: Run = {
      log,
      model: services.models(),
      tools: toolbox.tools,
      beforeStep: toolbox.beforeStep,
      advise: adviser(folder.lessons, history, log),
      validateResult: schema && ((value) => validate(schema, value)),
      check: checkOf(services, options, bench),
      history,
      limits: input.limits,
      signal,
      drain,
    };
    for (;;) {
      const halt = await runLoop(run);
      if (halt.status !== 'waiting' || !toolbox.holdsState()) return halt;
      if (!(await withinGrace(options, halt))) return halt;
    }
  } finally {
    await toolbox.close();
  }
}

async function withinGrace(
  { linger, signal, drain }: RunOptions,
  halt: Extract<Halt, { status: 'waiting' }>,
): Promise<boolean> {
  const over = new AbortController();
  const end = (): void => over.abort();
  const timer = setTimeout(end, drain?.aborted ? 0 : STATE_GRACE_MS);
  drain?.addEventListener('abort', end);
  try {
    return (await linger?.(halt, AbortSignal.any([over.signal, signal]))) ?? false;
  } finally {
    clearTimeout(timer);
    drain?.removeEventListener('abort', end);
  }
}
