// How a command is started on Windows, which has no sandbox and no /bin/sh.
import { resolve, win32 } from 'node:path';
import { findProgram } from './find-program.js';
import type { Invocation } from './invocation.js';
import { type Launcher, QUIET_ENV } from './launch.js';
import { loopbackGateway } from './network/gateway.js';
import { systemProgram } from './platform.js';
import { CMD } from './prompts.js';
import type { Launch } from './spawner/messages.js';

/** cmd.exe takes 8,191 characters, and errand's own words come before the command. */
const MAX_LINE_CHARS = 8000;
/** It does not start with `ERRAND_`, which an errand among the commands would take for a setting. */
const LINE_VARIABLE = 'LINE_FROM_ERRAND';
const NOT_FOUND = `echo ${CMD.notFound}>&2& exit 127`;

/** Programs find Windows and the user's folders through these, and none holds a secret. */
const SYSTEM_VARIABLE =
  /^(PATH(EXT)?|COMSPEC|OS|SYSTEM(ROOT|DRIVE)|WINDIR|TE?MP|HOME(DRIVE|PATH)|USER(NAME|PROFILE)|(LOCAL)?APPDATA|PROGRAMDATA|(COMMON)?PROGRAM(FILES(\(X86\))?|W6432)|PROCESSOR_ARCHITECTURE)$/;

type Variables = Record<string, string>;

/** Windows ignores the letter case of a variable's name, so a later `Path` replaces a `PATH`. */
export function withSystemVariables(own: Variables, system = process.env): Variables {
  const inCapitals = (variables: NodeJS.ProcessEnv): [string, string][] =>
    Object.entries(variables).map(([name, value = '']) => [name.toUpperCase(), value]);
  const inherited = inCapitals(system).filter(([name]) => SYSTEM_VARIABLE.test(name));
  return Object.fromEntries([...inherited, ...inCapitals(own)]);
}

export function windowsLauncher(): Launcher {
  return {
    spawnerPrefix: [],
    pathInside: (hostPath) => resolve(hostPath),
    openGateway: loopbackGateway,
    launch({ command, workspace, key, env }, gateway) {
      // Python would write to a pipe in the system's code page.
      const defaults = { ...QUIET_ENV, PYTHONIOENCODING: 'utf-8' };
      const variables = withSystemVariables({ ...defaults, ...gateway?.env, ...env });
      const start = planStart(command, workspace, variables);
      return { ...start, group: { workspace, key }, cwd: workspace, inputs: [], confined: false };
    },
  };
}

type Start = Pick<Launch, 'program' | 'args' | 'env' | 'isVerbatim'>;

export function planStart(command: Invocation['command'], folder: string, env: Variables): Start {
  if (typeof command === 'string') return startLine(checkLine(command, folder), env);
  const [name = '', ...args] = command;
  // Windows would look in the workspace first, which may be a stranger's.
  const program = win32.isAbsolute(name) ? name : findProgram(name, env.PATH);
  if (!program) return startLine(NOT_FOUND, env);
  // A batch file reads its arguments again, and would run what follows a quote as a command.
  if (/\.(cmd|bat)$/i.test(program) && args.some((word) => /["\r\n]/.test(word)))
    throw new Error(CMD.batchArgument);
  return { program, args, env };
}

/** Refuses what cmd.exe would run only in part, or in another folder, with no error. */
function checkLine(command: string, folder: string): string {
  const line = command.trim();
  if (/[\r\n]/.test(line)) throw new Error(CMD.oneLine);
  if (line.length > MAX_LINE_CHARS) throw new Error(CMD.tooLong(MAX_LINE_CHARS));
  if (folder.startsWith('\\\\')) throw new Error(CMD.networkFolder);
  return line;
}

/**
 * cmd.exe reads the code page when it starts, so one sets UTF-8 and a second runs the line. The first
 * expands `!name!` after it has parsed its own line, and so passes the command on untouched.
 */
function startLine(line: string, env: Variables): Start {
  const program = systemProgram('cmd.exe');
  const setUtf8 = `${systemProgram('chcp.com')} 65001 >nul 2>&1`;
  const run = `${program} /d /v:off /s /c "!${LINE_VARIABLE}!"`;
  return {
    program,
    args: ['/d', '/v:on', '/s', '/c', `"${setUtf8} & ${run}"`],
    env: { ...env, [LINE_VARIABLE]: line },
    isVerbatim: true,
  };
}
