// Every text that the sandbox adds to a command's output, or gives in its place.

export const droppedBytesNote = (count: number): string => `\n[… ${count} bytes dropped …]\n`;

export const refusedHostNote = (reason: string): string => `\n[network: ${reason}]`;

const USE_LESS = 'Run fewer things at once, and keep less in /tmp, which is in memory.';

export const jobMemoryNote = (limitMb: number): string =>
  `\n[Killed: this job's processes together used over ${limitMb} MB of memory (sandbox.job_memory_mb). ${USE_LESS}]`;

export const lowMemoryNote = (usedMb: number): string =>
  `\n[Killed: the server was nearly out of memory, and this job's processes used ${usedMb} MB. ${USE_LESS}]`;

export const descriptorsNote = (limit: number): string =>
  `\n[Killed: this job's processes together had over ${limit} files, pipes and sockets open.]`;

export const CMD = {
  notFound: 'The program is not on PATH.',
  oneLine: 'cmd.exe runs only one line. Join commands with &&, or write a script and run that.',
  tooLong: (max: number) =>
    `cmd.exe takes at most ${max} characters. Put long text in a file with write_file.`,
  batchArgument:
    'This program is a batch file, which cannot take a double quote or a line break in an argument.',
  networkFolder:
    'cmd.exe cannot work in a network path. Tell the user to map it to a drive letter, and to start errand there.',
};
