import { existsSync, realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { chooseDialect } from './dialect.js';
import { listSecretSettings, makeUpSettings } from './etc.js';
import { MissingProgramError } from './find-program.js';
import { HOME_INSIDE, prepareHome, preparePlainHome, withHomePrograms } from './home.js';
import {
  aliasForCommand,
  aliasPaths,
  type HostView,
  hostView,
  isWithin,
  maskHidden,
  type Mount,
  NO_ALIASES,
  type Owner,
} from './host.js';
import { EXEC_ARGUMENTS, toExportScript, type Invocation, toArgv } from './invocation.js';
import type { Network } from './network/allow-list.js';
import {
  type Gateway,
  loopbackGateway,
  SOCKET_INSIDE,
  socketGateway,
  START_SOCAT,
} from './network/gateway.js';
import { FIRST_INPUT_FD, GATE_FD, INFO_FD, type Launch } from './spawner/messages.js';

export const WORKSPACE_INSIDE = '/workspace';
const MOUNTS_INSIDE = '/host';
const ENV_INSIDE = '/run/errand/env';
const MB = 1024 * 1024;
const OPEN_FILES = 4096;
const SCRATCH_BYTES = 512 * MB;

/** Commands inherit this from the spawner. The idle class would starve them beside a busy Redis. */
const LOW_DISK_PRIORITY = ['ionice', '--ignore', '--class', 'best-effort', '--classdata', '7'];

/** These keep programs from waiting for a person. */
export const QUIET_ENV = {
  LANG: 'C.UTF-8',
  TERM: 'dumb',
  PAGER: 'cat',
  GIT_EDITOR: 'false',
  GIT_TERMINAL_PROMPT: '0',
};

export interface Confinement {
  /** For one process. */
  memoryMb: number;
  /** For all of a job's processes together. */
  jobMemoryMb?: number;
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
  pathInside: (hostPath: string) => string;
  openGateway(network: Network): Promise<Gateway>;
  launch(invocation: Invocation, gateway: Gateway | undefined): Launch;
}

export function plainLauncher(): Launcher {
  const {
    PATH = '/usr/bin:/bin',
    HOME = '/tmp',
    RUSTUP_HOME = join(HOME, '.rustup'),
  } = process.env;
  const homeVariables = (home: string | undefined): Record<string, string> =>
    home && preparePlainHome(home)
      ? { HOME: home, PATH: withHomePrograms(home, PATH), RUSTUP_HOME }
      : { HOME, PATH };
  return {
    spawnerPrefix: [],
    pathInside: (hostPath) => resolve(hostPath),
    openGateway: loopbackGateway,
    launch: ({ command, workspace, key, home, env }, gateway) => ({
      group: { workspace, key },
      program: '/bin/sh',
      args: ['-c', EXEC_ARGUMENTS, 'sh', ...toArgv(command)],
      cwd: workspace,
      env: { ...QUIET_ENV, ...homeVariables(home), ...gateway?.env, ...env },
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
  const shared = [...view.system, ...view.extra].map((host) => ({ host, inside: host }));
  const closedPaths = [confinement.workspaces, ...view.extra];
  const aliases = owner ? aliasPaths(closedPaths, '/dev/shm') : NO_ALIASES;
  const dialect = chooseDialect(bwrap, SCRATCH_BYTES);
  const base = baseArguments(view, dialect.args, aliases.translate);
  const hidden = [...confinement.hidden, ...listSecretSettings()];
  const homePath = withHomePrograms(HOME_INSIDE, view.programFolders.join(':'));
  const limits = [
    `--data=${confinement.memoryMb * MB}`,
    `--nproc=${confinement.processes}`,
    `--fsize=${confinement.fileMb * MB}`,
    `--nofile=${OPEN_FILES}`,
    '--core=0',
  ];

  function launch(invocation: Invocation, gateway: Gateway | undefined): Launch {
    const { command, workspace, key, mounts = [] } = invocation;
    const own: Mount[] = mounts
      .map((host) => ({ host: resolve(host), inside: pathInside(host) }))
      .filter(({ host }) => existsSync(host));
    if (gateway?.socket) own.push({ host: gateway.socket, inside: SOCKET_INSIDE });
    const ownPaths = own.map(({ host }) => host);
    const startsAsRoot = owner !== undefined && own.length > 0;
    const ownAliases = startsAsRoot ? aliasForCommand(ownPaths, owner) : NO_ALIASES;
    const [program, ...prefix] = startsAsRoot
      ? [bwrap, ...ownAliases.args, ...dialect.command]
      : dialect.command;
    const home = invocation.home && prepareHome(invocation.home, owner) && invocation.home;
    const homeInside = home ? HOME_INSIDE : '/tmp';
    const variables = toExportScript({
      ...(home && { PATH: homePath }),
      ...gateway?.env,
      ...invocation.env,
    });
    const files = {
      ...makeUpSettings(homeInside, gateway !== undefined),
      ...(variables && { [ENV_INSIDE]: variables }),
    };
    // Variables are set last, so that PATH or LD_PRELOAD cannot replace prlimit or socat.
    const steps = [gateway && START_SOCAT, variables && `. ${ENV_INSIDE}`].filter(Boolean);
    const isPlainLine = steps.length === 0 && typeof command === 'string';
    const script = [...steps, EXEC_ARGUMENTS].join('\n');
    const starter = isPlainLine ? [] : ['/bin/sh', '-c', script, 'sh'];
    return {
      group: { workspace, key },
      program,
      args: [
        prefix,
        // These come first, so that the operator can show a file of the host in place of one.
        Object.keys(files).flatMap((path, index) => [
          '--file',
          String(FIRST_INPUT_FD + index),
          path,
        ]),
        base,
        ['--setenv', 'HOME', homeInside],
        own.flatMap(({ host, inside }) => ['--ro-bind', ownAliases.translate(host), inside]),
        maskHidden([...shared, ...own], hidden, owner),
        home ? ['--bind', aliases.translate(home), HOME_INSIDE] : [],
        ['--bind', aliases.translate(workspace), WORKSPACE_INSIDE, '--chdir', WORKSPACE_INSIDE],
        ['--remount-ro', '/dev', '--remount-ro', '/'],
        ['--', 'prlimit', ...limits, '--', ...starter, ...toArgv(command)],
      ].flat(),
      cwd: '/',
      // --clearenv alone leaves bwrap's own variables in /proc/1/environ.
      env: {},
      inputs: Object.values(files),
      confined: true,
      owner,
      startsAsRoot,
    };
  }

  return {
    spawnerPrefix: [...LOW_DISK_PRIORITY, ...(owner ? [bwrap, ...aliases.args, '--'] : [])],
    pathInside,
    openGateway(network) {
      checkNetworking(view);
      return socketGateway(network);
    },
    launch,
  };
}

function pathInside(hostPath: string): string {
  return join(MOUNTS_INSIDE, resolve(hostPath));
}

function checkNetworking({ programFolders, system, extra }: HostView): void {
  if (!programFolders.some((folder) => existsSync(join(folder, 'socat')))) {
    throw new MissingProgramError(
      'A clone, and commands with a network list, need socat. Install the package socat.',
    );
  }
  const sockets = realpathSync(tmpdir());
  if ([...system, ...extra].some((path) => isWithin(sockets, realpathSync(path)))) {
    throw new Error(
      `Commands can see ${sockets}, and so would see other jobs' proxies. Set TMPDIR to another folder.`,
    );
  }
}

function baseArguments(
  view: HostView,
  dialect: string[],
  source: (path: string) => string,
): string[] {
  const env = { ...QUIET_ENV, USER: 'agent', PATH: view.programFolders.join(':') };
  return [
    ['--unshare-user', '--unshare-pid', '--unshare-net', '--unshare-ipc', '--unshare-uts'],
    ['--unshare-cgroup-try', '--die-with-parent', '--new-session'],
    ['--cap-drop', 'ALL', '--uid', '1000', '--gid', '1000', '--hostname', 'sandbox'],
    ['--info-fd', String(INFO_FD), '--block-fd', String(GATE_FD), '--clearenv'],
    ...Object.entries(env).map(([name, value]) => ['--setenv', name, value]),
    ['--proc', '/proc', '--dev', '/dev'],
    dialect,
    ...view.links.map(({ path, target }) => ['--symlink', target, path]),
    ...view.system.map((path) => ['--ro-bind', path, path]),
    ...view.extra.map((path) => ['--ro-bind', source(path), path]),
  ].flat();
}
