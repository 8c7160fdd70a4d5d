// Every text that the shell and the terminals write for the model.
import { shorten } from '#base';

export const SH = {
  description: (seconds: number, maxSeconds: number) =>
    `Run bash, with no input. The directory, exported variables and background processes last until your final reply. seconds: default ${seconds}, max ${maxSeconds}.`,
  withoutBash: (seconds: number) =>
    `Run /bin/sh, with no input, for ${seconds} s by default. Only files last between calls.`,
  inCmd: (seconds: number) =>
    `Run one line in cmd.exe, with no input, for ${seconds} s by default. Only files last between calls.`,
  notInCmd: 'background does not work on Windows. Run the command to its end, with seconds.',
  needsBash: 'background needs bash. Tell the user that the server needs the package bash.',
  mayAskLonger: (maxSeconds: number) =>
    `[Give seconds (up to ${maxSeconds}), or set background and wait for it.]`,
  started: (pid: number, log: string) =>
    `Started process ${pid}, with no time limit. Its output goes to ${log}. With sh, read that with tail, wait with \`wait ${pid}\`, or stop it with \`kill ${pid}\`.`,
  leftRunning: (log: string) => `[Still running in the background. More output goes to ${log}]`,
  oversizeState: '[The directory and variables were not kept, because a variable is over 120 KB.]',
  dropped: (bytes: number, log: string) =>
    `\n[… ${bytes} bytes dropped. With sh, grep the first 32 MB in ${log} …]\n`,
  lostDirectory: (directory: string) =>
    `the command was not run, because the directory ${directory} has gone. The next one starts in the workspace.`,
  notStarted: (names: string[]) =>
    `[The command was not run, because bash did not start.${names.length > 0 ? ` These variables have been reset: ${shorten(names.join(', '), 1000)}` : ''}]`,
  broken:
    'The shell was killed or hung, so output may be missing. The next command gets a new one.',
};

export const SHELL_LOST = {
  paused: 'The job was paused',
  checked: 'The shell was stopped for the check',
  killed: 'The shell was killed',
  notice: (why: string, isConfined: boolean) =>
    `[${why}, so its background processes, terminals${isConfined ? ', logs and files in /tmp' : ' and logs'} are gone. Start again what you need.]`,
  variables: (names: string[]) =>
    `[The job was paused, and these exported variables are gone: ${names.join(', ')}]`,
};

export const TERMINAL = {
  run: 'Type a line into a persistent interactive terminal (pty) with bash: for a REPL, debugger or password prompt. Returns when it waits for input. cmd "^C" and "^D" press those keys, and "" only reads on.',
  close: 'Close an interactive terminal, and end its programs.',
  longLine: (bytes: number) => `must have no line over ${bytes} bytes; use sh or a file`,
  tooMany: (names: string[]) => `too many terminals are open. Close one of: ${names.join(', ')}.`,
  notStarted: (output: string) =>
    `the terminal did not start. It needs the program script, of the package util-linux.\n${output}`,
  notTyped: 'the terminal takes no more input. Close it.',
  waiting: '[The program is still running, and seems to wait for input.]',
  running: (seconds: number) =>
    `[Still running after ${seconds} s. Send "" to read on, or "^C" to interrupt.]`,
  exited: '[The terminal has closed.]',
  exitCode: (code: number) => `[exit code ${code}]`,
  closed: (name: string) => `Closed the terminal ${name}.`,
  absent: (name: string) => `There is no terminal ${name}.`,
};
