import { chown, mkdir, mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { errorCode, errorMessage } from '#base';
import { findProgram } from './find-program.js';
import { divideCgroup, findDelegatedCgroup } from './groups/cgroup.js';
import { jobOwner, type Owner } from './host.js';
import { checkInvocation, type Invocation } from './invocation.js';
import { bwrapLauncher, type Confinement, type Launcher, plainLauncher } from './launch.js';
import type { Gateway } from './network/gateway.js';
import { IS_WINDOWS } from './platform.js';
import { refusedHostNote } from './prompts.js';
import {
  type CommandControl,
  type Incident,
  type RemoteProcess,
  Spawner,
} from './spawner/client.js';
import type { CommandResult } from './spawner/messages.js';
import { windowsLauncher } from './windows.js';

const PROBE_SECONDS = 20;
const NO_SPACE = new Set<string | undefined>(['ENOSPC', 'EDQUOT']);
const WITHOUT = 'ERRAND_SANDBOX=none runs commands unconfined, with all of your rights.';

export interface SandboxOptions extends Confinement {
  mode: 'bwrap' | 'none';
  /** Commands are killed once this process has been frozen for this long. */
  lapseMs: number;
  /** Commands run as this process's user, even root, because they work in that user's directory. */
  asUser?: boolean;
}

export interface Command extends Invocation, CommandControl {}

export interface OpenProcess extends RemoteProcess {
  /** Why hosts were refused, since this was last asked. */
  takeRefusals: () => string[];
}

export interface Sandbox {
  readonly confined: boolean;
  readonly owner: Owner | undefined;
  run: (command: Command) => Promise<CommandResult>;
  /** Starts a process with no deadline. It ends when it is killed, or this process dies or freezes. */
  open: (invocation: Invocation) => Promise<OpenProcess>;
  /** Throws if a line that the model wrote for a shell may not run. */
  vetCommand?: (line: string) => void;
  /** Where a command finds a path that lies in one of its `mounts`. */
  pathInside: (hostPath: string) => string;
  /** The kernel enforces jobs' limits, in a cgroup that the operator has delegated. */
  readonly hasCgroup: boolean;
  onIncident: (listener: (incident: Incident) => void) => void;
  close(): Promise<void>;
}

/** The same sandbox, for the job of one key. */
export function sandboxForKey(sandbox: Sandbox, key: string): Sandbox {
  return {
    ...sandbox,
    run: (command) => sandbox.run({ ...command, key }),
    open: (invocation) => sandbox.open({ ...invocation, key }),
  };
}

/** Resolves only after a real command has run. */
export async function openSandbox(options: SandboxOptions): Promise<Sandbox> {
  const owner = options.asUser ? undefined : jobOwner(options.mode);
  await mkdir(options.workspaces, { recursive: true });
  const launcher = chooseLauncher(options, owner);
  const { lapseMs, jobMemoryMb } = options;
  const confined = options.mode === 'bwrap';
  // A user's own commands have no service to give way to.
  const givesWay = !options.asUser;
  const delegated = confined && givesWay ? findDelegatedCgroup() : undefined;
  const cgroup = delegated && divideCgroup(delegated);
  const listeners: ((incident: Incident) => void)[] = [];
  const spawner = new Spawner(
    launcher.spawnerPrefix,
    { lapseMs, jobMemoryMb, givesWay, cgroup },
    (incident) => listeners.forEach((listener) => listener(incident)),
  );

  async function prepare(invocation: Invocation): Promise<Gateway | undefined> {
    checkInvocation(invocation);
    const { network } = invocation;
    return network?.allow.length ? launcher.openGateway(network) : undefined;
  }

  const sandbox: Sandbox = {
    confined,
    hasCgroup: cgroup !== undefined,
    onIncident: (listener) => void listeners.push(listener),
    owner,
    async run(command) {
      const gateway = await prepare(command);
      try {
        const result = await spawner.run(launcher.launch(command, gateway), command);
        const refusals = result.exitCode === 0 ? [] : takeRefusals(gateway);
        return { ...result, output: result.output + refusals.map(refusedHostNote).join('') };
      } finally {
        await gateway?.close();
      }
    },
    async open(invocation) {
      const gateway = await prepare(invocation);
      const closeGateway = async (): Promise<void> => gateway?.close().catch(() => undefined);
      try {
        const opened = spawner.open(launcher.launch(invocation, gateway));
        const exited = opened.exited.finally(closeGateway);
        return { ...opened, exited, takeRefusals: () => takeRefusals(gateway) };
      } catch (error) {
        await closeGateway();
        throw error;
      }
    },
    pathInside: launcher.pathInside,
    close: () => spawner.close(),
  };
  const problem = await probe(sandbox, options.workspaces).catch(errorMessage);
  if (problem === undefined) return sandbox;
  await sandbox.close();
  if (!confined) throw new Error(`Commands cannot be run: ${problem}`);
  const advice = `${remedyFor(problem)}\n${WITHOUT}`;
  throw new Error(`The sandbox cannot run a command: ${problem}\n${advice}`);
}

function takeRefusals(gateway: Gateway | undefined): string[] {
  const refusals = [...(gateway?.refusals ?? [])];
  gateway?.refusals.clear();
  return refusals;
}

function chooseLauncher(options: SandboxOptions, owner: Owner | undefined): Launcher {
  if (options.mode === 'none') return IS_WINDOWS ? windowsLauncher() : plainLauncher();
  if (process.platform !== 'linux') {
    throw new Error(
      `The sandbox needs Linux, and this is ${process.platform}. Run errand in a Linux virtual machine (Lima, WSL 2) or on a Linux host.\n${WITHOUT}`,
    );
  }
  const bwrap = findProgram('bwrap');
  if (!bwrap) throw new Error(`bwrap is not on PATH. Install the package bubblewrap.\n${WITHOUT}`);
  return bwrapLauncher(bwrap, options, owner);
}

async function probe(sandbox: Sandbox, workspaces: string): Promise<string | undefined> {
  async function tryIn(workspace: string, command: string): Promise<string | undefined> {
    const { exitCode, output } = await sandbox.run({ command, workspace, seconds: PROBE_SECONDS });
    if (exitCode === 0 && output.trimEnd() === 'ready') return undefined;
    return output.trim() || `exit code ${exitCode}`;
  }

  // A worker has to start on a full disk, since its jobs and deletions are what frees it.
  const root = await mkdtemp(join(workspaces, '.probe-')).catch((error: unknown) => {
    if (!NO_SPACE.has(errorCode(error))) throw error;
  });
  if (!root) return tryIn('/usr', 'echo ready');
  try {
    if (sandbox.owner) await chown(root, sandbox.owner.uid, sandbox.owner.gid);
    return await tryIn(root, IS_WINDOWS ? 'echo ready' : 'test -w . && echo ready');
  } finally {
    await rm(root, { recursive: true, force: true });
  }
}

function remedyFor(problem: string): string {
  if (/unknown option/i.test(problem)) return 'errand needs bubblewrap 0.6.1 or later.';
  if (/prlimit|ionice|unshare ENOENT/.test(problem))
    return 'Install the package util-linux, and allow 4096 open files.';
  if (/uid map|RTM_NEWADDR/.test(problem)) {
    return 'AppArmor restricts user namespaces, as on Ubuntu 24.04. Give bwrap a profile with "userns", or run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0';
  }
  return 'bwrap needs user namespaces. In a container, run errand as an ordinary user with the options in docs/security.md.';
}
