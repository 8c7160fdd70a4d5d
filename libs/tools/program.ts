import type { CommandResult, Sandbox } from '#sandbox';
import type { Workspace } from '#workspace';

const NOT_FOUND = 127;
const PACKAGES = { git: 'git', pdftotext: 'poppler-utils', ffmpeg: 'ffmpeg' };

/** What a tool needs to run a program on the workspace. */
export interface Shell {
  workspace: Workspace;
  run: Sandbox['run'];
  commandSeconds: number;
}

export class MissingProgramError extends Error {}

interface Script {
  needs: keyof typeof PACKAGES;
  /** A constant. The model's words go in `args` or `input`, where they stay data. */
  script: string;
  args: string[];
  input?: string;
}

export async function runScript(
  { workspace, run, commandSeconds }: Shell,
  { needs, script, args, input }: Script,
  signal: AbortSignal,
): Promise<CommandResult> {
  const guarded = `command -v ${needs} >/dev/null || exit ${NOT_FOUND}\n${script}`;
  const result = await run({
    command: ['/bin/sh', '-c', guarded, needs, ...args],
    input,
    workspace: workspace.root,
    seconds: commandSeconds,
    signal,
  });
  if (result.exitCode !== NOT_FOUND || result.output !== '') return result;
  throw new MissingProgramError(
    `${needs} is not installed. Tell the user that the server needs the package ${PACKAGES[needs]}.`,
  );
}
