import { type Halt, haltOf, type Log, ModelError, runLoop, type Tool } from '#agent';
import { loadConversation } from '#memory';
import type { Provider } from '#models';
import {
  failure,
  type InputFile,
  type JobInput,
  NewerFormatError,
  type StandingAnswers,
} from '#protocol';
import { PathError, prepareWorkspace, type Sandbox, type Workspace, writeFile } from '#sandbox';
import { coreTools } from '#tools';
import { guardDisk } from './disk-guard.js';
import { instructionsFor } from './instructions.js';

const DEFAULT_APPROVALS = { 'mcp_*': 'ask' } as const;

/** What the runs of one process share. */
export interface Services {
  /** The name in `job.started`. */
  worker: string;
  provider: Provider;
  sandbox: Sandbox;
  hasRoom: () => Promise<boolean>;
}

export interface RunOptions {
  input: JobInput;
  /** Only called if the job has not started yet. */
  loadFiles: () => Promise<InputFile[]>;
  standing: StandingAnswers;
  log: Log;
  folders: { workspace: string; memory: string; staging: string };
  signal: AbortSignal;
  drain?: AbortSignal;
}

/** Starts a job, or goes on with it from its log. */
export async function runJob(services: Services, options: RunOptions): Promise<Halt> {
  const { input, log, folders, signal, drain } = options;
  const { sandbox, provider, hasRoom } = services;
  const workspace = { root: folders.workspace, staging: folders.staging, owner: sandbox.owner };
  const tools = coreTools(workspace, sandbox, input.limits.command_seconds).map((tool) =>
    guardDisk(tool, hasRoom),
  );
  try {
    const [memory] = await Promise.all([
      loadConversation(folders.memory),
      prepareWorkspace(workspace),
    ]);
    if (!log.state.start) {
      await start(services, options, workspace, tools);
      if (memory.damaged) {
        const message =
          'conversation.json is unreadable. It is kept as conversation.json.bad, and the conversation starts anew.';
        log.append({ type: 'warning', data: { code: 'memory_damaged', message } });
      }
    }
    const history = [...memory.messages, { role: 'user' as const, content: input.prompt }];
    return await runLoop({
      log,
      model: provider,
      tools,
      history,
      limits: input.limits,
      signal,
      drain,
    });
  } catch (error) {
    if (signal.aborted) return haltOf(signal);
    if (error instanceof ModelError) return failure('model_error', error.message, error.retryable);
    if (error instanceof NewerFormatError) return failure('setup_failed', error.message);
    if (error instanceof PathError) {
      return failure('setup_failed', `files: ${error.message}`, error.fault === 'no_space');
    }
    throw error;
  }
}

async function start(
  { worker, provider, sandbox, hasRoom }: Services,
  { input, loadFiles, standing, log, signal }: RunOptions,
  workspace: Workspace,
  tools: Tool[],
): Promise<void> {
  const model = input.model ?? (await provider.defaultModel(signal));
  const files = await loadFiles();
  // Writing is a side effect, so the job must still be ours.
  if (files.length > 0) await log.sync();
  for (const { path, content, encoding } of files) {
    if (!(await hasRoom()))
      throw new PathError('no_space', path, 'cannot be written: the server is low on disk space');
    await writeFile(workspace, path, Buffer.from(content, encoding), signal);
  }
  signal.throwIfAborted();
  log.append({
    type: 'job.started',
    data: { worker, model },
    private: {
      instructions: instructionsFor(sandbox.confined, input.extra_instructions),
      tools: tools.map(({ name, description, parameters }) => ({ name, description, parameters })),
      approvals: { ...DEFAULT_APPROVALS, ...input.approvals },
      standing,
    },
  });
}
