import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { openSandbox, type Sandbox, type SandboxOptions } from '#sandbox';
import { prepareWorkspace, type Workspace } from '#workspace';
import { onCleanup, scratchFolder } from './basics.js';

export interface TestSandbox {
  sandbox: Sandbox;
  /** The folder that holds every workspace. */
  workspaces: string;
  newWorkspace: () => Promise<Workspace>;
}

/** A real sandbox over a scratch folder of workspaces. */
export async function startSandbox(options: Partial<SandboxOptions> = {}): Promise<TestSandbox> {
  const { workspaces = join(scratchFolder(), 'sessions') } = options;
  const defaults = {
    memoryMb: 2048,
    processes: 256,
    fileMb: 1024,
    readOnly: [],
    hidden: [],
    lapseMs: 60_000,
  };
  const sandbox = await openSandbox({ mode: 'bwrap', ...defaults, ...options, workspaces });
  onCleanup(() => sandbox.close());
  let count = 0;
  return {
    sandbox,
    workspaces,
    async newWorkspace() {
      const session = join(workspaces, `session-${count++}`);
      const workspace = {
        root: join(session, 'workspace'),
        staging: join(session, 'staging'),
        owner: sandbox.owner,
      };
      mkdirSync(workspace.staging, { recursive: true });
      await prepareWorkspace(workspace);
      return workspace;
    },
  };
}
