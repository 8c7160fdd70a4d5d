import { join, relative } from 'node:path';
import { type HostView, hostView, isWithin, masks } from './mounts.js';
import type { Owner } from './owner.js';
import type { Launch } from './spawner/messages.js';

export const WORKSPACE_INSIDE = '/workspace';
const MB = 1024 * 1024;
const OPEN_FILES = 4096;
const SCRATCH_BYTES = 512 * MB;

/** Nothing may wait for a person. */
const QUIET_ENV = {
  LANG: 'C.UTF-8',
  TERM: 'dumb',
  PAGER: 'cat',
  GIT_EDITOR: 'false',
  GIT_TERMINAL_PROMPT: '0',
};

const MADE_UP_FILES = {
  '/etc/passwd': 'agent:x:1000:1000::/tmp:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n',
  '/etc/group': 'agent:x:1000:\nnogroup:x:65534:\n',
  '/etc/hosts': '127.0.0.1 localhost sandbox\n::1 localhost\n',
};

export interface Confinement {
  memoryMb: number;
  processes: number;
  fileMb: number;
  readOnly: string[];
  /** The folder that holds every workspace. */
  workspaces: string;
  /** errand's own files and folders, to be covered wherever a mount would show them. */
  hidden: string[];
}

export interface Launcher {
  /** The command line that the spawner is started behind, if any. */
  spawnerPrefix: string[];
  launch(command: string, workspace: string): Launch;
}

export function plainLauncher(): Launcher {
  const { PATH = '/usr/bin:/bin', HOME = '/tmp' } = process.env;
  return {
    spawnerPrefix: [],
    launch: (command, workspace) => ({
      program: '/bin/sh',
      args: ['-c', '--', command],
      cwd: workspace,
      env: { ...QUIET_ENV, PATH, HOME },
      inputs: [],
      confined: false,
    }),
  };
}

export function bwrapLauncher(
  bwrap: string,
  confinement: Confinement,
  owner: Owner | undefined,
): Launcher {
  const view = hostView(confinement.readOnly);
  const relay = owner ? relayMounts(bwrap, [confinement.workspaces, ...view.extra]) : undefined;
  const source = (path: string): string => relay?.pathOf(path) ?? path;
  const base = baseArguments(view, source);
  const limits = [
    `--data=${confinement.memoryMb * MB}`,
    `--nproc=${confinement.processes}`,
    `--fsize=${confinement.fileMb * MB}`,
    `--nofile=${OPEN_FILES}`,
    '--core=0',
  ];
  return {
    spawnerPrefix: relay?.prefix ?? [],
    launch: (command, workspace) => ({
      program: bwrap,
      args: [
        base,
        masks(view, confinement.hidden, owner),
        ['--bind', source(workspace), WORKSPACE_INSIDE, '--chdir', WORKSPACE_INSIDE],
        ['--remount-ro', '/dev', '--remount-ro', '/'],
        ['--', 'prlimit', ...limits, '--', '/bin/sh', '-c', '--', command],
      ].flat(),
      cwd: '/',
      // --clearenv alone leaves bwrap's own variables in /proc/1/environ.
      env: {},
      inputs: Object.values(MADE_UP_FILES),
      confined: true,
      owner,
    }),
  };
}

function baseArguments(view: HostView, source: (path: string) => string): string[] {
  const env = { ...QUIET_ENV, HOME: '/tmp', USER: 'agent', PATH: view.programFolders.join(':') };
  return [
    ['--unshare-user', '--unshare-pid', '--unshare-net', '--unshare-ipc', '--unshare-uts'],
    ['--unshare-cgroup-try', '--disable-userns', '--die-with-parent', '--new-session'],
    ['--cap-drop', 'ALL', '--uid', '1000', '--gid', '1000', '--hostname', 'sandbox'],
    ['--info-fd', '3', '--clearenv'],
    ...Object.entries(env).map(([name, value]) => ['--setenv', name, value]),
    ...Object.keys(MADE_UP_FILES).map((path, index) => ['--file', String(4 + index), path]),
    ['--proc', '/proc', '--dev', '/dev'],
    ...['/tmp', '/dev/shm'].map((path) => ['--size', String(SCRATCH_BYTES), '--tmpfs', path]),
    ...view.links.map(({ path, target }) => ['--symlink', target, path]),
    ...view.system.map((path) => ['--ro-bind', path, path]),
    ...view.extra.map((path) => ['--ro-bind', source(path), path]),
  ].flat();
}

/**
 * An unprivileged bwrap cannot reach into a closed folder such as /root or the data folder. So root
 * starts the spawner in a mount namespace of its own, where those paths also have an open name.
 */
function relayMounts(
  bwrap: string,
  paths: string[],
): { prefix: string[]; pathOf(path: string): string | undefined } {
  const relays = paths.map((path, index) => ({ path, alias: `/dev/shm/${index}` }));
  const binds = relays.flatMap(({ path, alias }) => ['--bind', path, alias]);
  return {
    prefix: [bwrap, '--dev-bind', '/', '/', '--tmpfs', '/dev/shm', ...binds, '--'],
    pathOf(wanted) {
      const relay = relays.find(({ path }) => isWithin(wanted, path));
      return relay && join(relay.alias, relative(relay.path, wanted));
    },
  };
}
