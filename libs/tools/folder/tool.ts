import { closeSync, openSync, readSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { split } from 'shlex';
import { z } from 'zod';
import type { Tool, ToolContext, ToolResult } from '#agent';
import { messageOf, shorten } from '#base';
import { parseOrThrow } from '#protocol';
import type { Sandbox } from '#sandbox';
import type { Workspace } from '#workspace';
import { CommandText, commandOutcome } from '../command.js';
import { defineTool, MAX_RESULT_CHARS } from '../define.js';
import type { Entry } from './manifest.js';
import { statIfThere, watchedFiles } from './watched-file.js';

export interface FolderToolHost extends Pick<Sandbox, 'run' | 'pathInside'> {
  workspace: Workspace;
  /** For a tool that names no time of its own. */
  seconds: number;
}

const Args = z.object({
  args: CommandText.optional().describe('Command-line arguments, quoted as in a shell; or --help'),
});

const readHelp = watchedFiles((text) => shorten(text, MAX_RESULT_CHARS));

export function folderTool(dir: string, entry: Entry, host: FolderToolHost): Tool {
  const { name, description, parameters, input, seconds = host.seconds } = entry;
  const folder = join(dir, name);
  const program = programIn(folder);

  async function run(
    words: string[],
    stdin: string | undefined,
    context: ToolContext,
  ): Promise<ToolResult> {
    const real = realpathSync(folder);
    const script = join(host.pathInside(real), program);
    const command = [...(program === 'run.py' ? ['python3'] : []), script, ...words];
    const workspace = host.workspace.root;
    // Its own folder only, so that no command can start a tool that is disabled or denied.
    const result = await host.run({
      command,
      input: stdin,
      mounts: [real],
      workspace,
      seconds,
      ...context,
    });
    return commandOutcome(result, seconds);
  }

  if (parameters && input) {
    return {
      name,
      description,
      parameters,
      readOnly: false,
      async run(given, context) {
        const checked = parseOrThrow(
          input,
          given,
          ({ message }) => new Error(`bad arguments. ${message}`),
        );
        return run([], JSON.stringify(checked), context);
      },
    };
  }
  return defineTool({
    name,
    description,
    input: Args,
    readOnly: false,
    async run({ args = '' }, context) {
      const help = args.trim() === '--help' ? readHelp(join(folder, 'tool.md')) : undefined;
      return help ? { status: 'ok', output: help } : run(wordsOf(args), undefined, context);
    },
  });
}

function programIn(folder: string): 'run' | 'run.py' {
  const path = join(folder, 'run');
  const own = statIfThere(path);
  if (own?.isFile()) {
    if ((own.mode & 0o111) === 0) throw new Error(`${path} is not executable; use chmod +x`);
    if (isSavedForWindows(path)) {
      throw new Error(`${path} cannot start; save it with LF, not CRLF, and no byte order mark`);
    }
    return 'run';
  }
  if (statIfThere(join(folder, 'run.py'))?.isFile()) return 'run.py';
  throw new Error(`${folder} has neither run nor run.py`);
}

/** The kernel would report such a script as "not found". */
function isSavedForWindows(path: string): boolean {
  const start = Buffer.alloc(256);
  const file = openSync(path, 'r');
  try {
    readSync(file, start);
  } finally {
    closeSync(file);
  }
  return /^(\uFEFF#!|#!.*\r)/.test(start.toString());
}

/** Quotes and backslashes work as in a shell. Nothing is expanded, and no character is an operator. */
function wordsOf(args: string): string[] {
  try {
    return split(args);
  } catch (error) {
    throw new Error(`bad arguments. args: ${messageOf(error)}. Close every quote.`, {
      cause: error,
    });
  }
}
