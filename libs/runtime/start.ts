import { type Message, type Policy, specOf, type Tool, UNCUT } from '#agent';
import type { Agent, Settings } from '#config';
import type { Folder } from '#memory';
import type { Approvals } from '#protocol';
import { PathError, type Workspace, writeFile } from '#sandbox';
import { mcpApprovals } from '#tools';
import { instructionsFor } from './instructions.js';
import type { RunOptions } from './run.js';
import type { Services } from './services.js';
import { usableTools } from './toolbox.js';

export interface Beginning {
  agent: Agent;
  folder: Folder;
  history: Message[];
  workspace: Workspace;
  offered: Tool[];
}

/** Sets a job up, and pins in `job.started` all that a later run must find the same. */
export async function startJob(
  services: Services,
  options: RunOptions,
  { agent, folder, history, workspace, offered }: Beginning,
): Promise<void> {
  const { input, standing, log, signal } = options;
  const request = { prompt: input.prompt, explicitModel: input.model ?? agent.model, history };
  const { vision, ...choice } = await services.router(request, signal);
  await writeInputFiles(services, options, workspace);
  signal.throwIfAborted();

  const covers = folder.summary?.covers ?? 0;
  const earlier = folder.total - folder.messages.length;
  log.append({
    type: 'job.started',
    data: { worker: services.worker, ...choice },
    private: {
      instructions: instructionsFor(agent, services.sandbox.confined, input.extra_instructions),
      tools: offered.map(specOf),
      usable: usableTools(agent, log),
      policy: policyOf(services.config.settings(), agent, input.approvals),
      standing,
      options: input.model_options,
      vision,
      cut: {
        ...UNCUT,
        summary: folder.summary,
        summarised: Math.min(Math.max(0, covers - earlier), folder.messages.length),
        archived: folder.position.archived,
      },
    },
  });
  for (const name of folder.damaged) {
    const message = `${name} is unreadable. It counts as empty, and is kept as ${name}.bad.`;
    log.append({ type: 'warning', data: { code: 'memory_damaged', message } });
  }
}

export function policyOf({ mcp }: Settings, agent: Agent, job: Approvals): Policy {
  const eased = (rules: Approvals): Approvals =>
    Object.fromEntries(
      Object.entries(rules).map(([name, rule]) => [
        name,
        agent.yolo && rule === 'ask' ? 'allow' : rule,
      ]),
    );
  return { agent: eased(agent.approvals), job, defaults: eased(mcpApprovals(mcp)) };
}

async function writeInputFiles(
  { hasRoom }: Services,
  { loadFiles, log, signal }: RunOptions,
  workspace: Workspace,
): Promise<void> {
  const files = await loadFiles();
  // Writing is a side effect, so the job must still be ours.
  if (files.length > 0) await log.sync();
  for (const { path, content, encoding } of files) {
    if (!(await hasRoom())) {
      throw new PathError('no_space', path, 'cannot be written: the server is low on disk space');
    }
    await writeFile(workspace, path, Buffer.from(content, encoding), signal);
  }
}
