import { type Halt, haltOf, type Log, ModelError, type Run, runLoop } from '#agent';
import { ConfigError } from '#config';
import { attachImages, readFolder } from '#memory';
import {
  failure,
  type InputFile,
  type JobInput,
  NewerFormatError,
  type StandingAnswers,
} from '#protocol';
import { PathError, prepareWorkspace } from '#sandbox';

import type { Shell } from '#tools';
import { adviser } from './advice.js';
import type { Sibling } from './recall.js';
import { promptMessage } from './remember.js';
import type { Services } from './services.js';
import { startJob } from './start.js';
import { openToolbox } from './toolbox.js';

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
  folders: { workspace: string; memory: string; staging: string };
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
    if (error instanceof NewerFormatError || error instanceof ConfigError) {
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
  const agent = config.agent(input.agent);
  if (!agent) throw new ConfigError(`The agent ${input.agent} no longer exists.`);
  const workspace = { root: folders.workspace, staging: folders.staging, owner: sandbox.owner };
  const [folder] = await Promise.all([readFolder(folders.memory), prepareWorkspace(workspace)]);
  const history = [...(await attachImages(folder.path, folder.messages)), promptMessage(input)];

  const shell: Shell = {
    workspace,
    run: (command) => sandbox.run({ network: { allow: agent.network }, ...command }),
    commandSeconds: input.limits.command_seconds,
  };
  const toolbox = openToolbox(services, options, { agent, folder, shell });
  try {
    await toolbox.refresh();
    if (!log.state.start) {
      await startJob(services, options, {
        agent,
        folder,
        history,
        workspace,
        offered: toolbox.offered(),
      });
    }
    const run: Run = {
      log,
      model: services.models(),
      tools: toolbox.tools,
      beforeStep: toolbox.beforeStep,
      advise: adviser(folder.lessons, history, log),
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
