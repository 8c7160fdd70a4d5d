import { type Halt, haltOf, type Log, ModelError, runLoop } from '#agent';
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

import { adviser } from './advice.js';
import type { Sibling } from './recall.js';
import { promptMessage } from './remember.js';
import type { Services } from './services.js';
import { startJob } from './start.js';
import { openToolbox } from './toolbox.js';

export interface RunOptions {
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

  const { tools, offered } = openToolbox(services, options, { agent, folder, workspace });

  if (!log.state.start) {
    await startJob(services, options, { agent, folder, history, workspace, offered });
  }
  const advise = adviser(folder.lessons, history, log);
  return runLoop({
    log,
    model: services.models(),
    tools,
    advise,
    history,
    limits: input.limits,
    signal,
    drain,
  });
}
