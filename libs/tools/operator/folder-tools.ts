import { closeSync, openSync, readSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { split } from 'shlex';
import { z } from 'zod';
import type { Tool, ToolContext, ToolResult } from '#agent';
import { messageOf, shorten } from '#base';
import { statIfThere } from '#base/disk';
import { parseOrThrow } from '#protocol';
import type { Sandbox } from '#sandbox';
import type { Workspace } from '#workspace';
import { badArguments, defineTool, guessSubject, MAX_RESULT_CHARS } from '../define.js';
import { isBuiltIn } from '../registry.js';
import { commandOutcome, CommandText } from '../shell/command.js';
import { cachedReader, formatWarning, type FoundTools, LineError } from './files.js';
import { type ManifestEntry, readManifest } from './manifest.js';

interface FolderToolHost extends Pick<Sandbox, 'run' | 'pathInside'> {
  workspace: Workspace;
  /** For a tool that names no time of its own. */
  seconds: number;
}

const Args = z.object({
  args: CommandText.optional().describe('Command-line arguments, quoted as in a shell; or --help'),
});

const readHelp = cachedReader((text) => shorten(text, MAX_RESULT_CHARS));

/** The enabled tools that `dir/tools.json` lists now. It never throws, and a missing folder is empty. */
export function folderTools(dir: string, host: FolderToolHost): FoundTools {
  const path = join(dir, 'tools.json');
  const tools: Tool[] = [];
  const mistakes: unknown[] = [];

  function offer(entry: ManifestEntry): Tool {
    const { name } = entry;
    if (isBuiltIn(name)) {
      throw new Error(`the name ${name} belongs to a built-in or MCP tool; choose another`);
    }
    const tool = folderTool(dir, entry, host);
    return {
      ...tool,
      async run(input, context) {
        // A job can outlast the edit that disables its tool.
        const now = readManifest(path)?.entries.find((other) => other.name === name);
        if (!now?.enabled) throw new Error(`${name} has been disabled. Go on without it.`);
        return tool.run(input, context);
      },
    };
  }

  try {
    const manifest = readManifest(path);
    if (!manifest && statIfThere(dir)) throw new Error('is missing, so no tool is offered');
    mistakes.push(...(manifest?.mistakes ?? []));
    for (const entry of manifest?.entries.filter(({ enabled }) => enabled) ?? []) {
      try {
        tools.push(offer(entry));
      } catch (error) {
        mistakes.push(new LineError(entry.line, messageOf(error)));
      }
    }
  } catch (error) {
    mistakes.push(error);
  }
  return { tools, warnings: mistakes.map((mistake) => formatWarning(path, mistake)) };
}

function folderTool(dir: string, entry: ManifestEntry, host: FolderToolHost): Tool {
  const { name, description, parameters, input, seconds = host.seconds } = entry;
  const folder = join(dir, name);
  const program = findProgram(folder);

  async function run(
    words: string[],
    stdin: string | undefined,
    context: ToolContext,
  ): Promise<ToolResult> {
    const real = realpathSync(folder);
    const script = join(host.pathInside(real), program);
    const command = [...(program === 'run.py' ? ['python3'] : []), script, ...words];
    const workspace = host.workspace.root;
    // Only this tool's folder is mounted, so that it cannot start a tool that is disabled or denied.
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
      subject: guessSubject,
      run: async (given, context) =>
        run([], JSON.stringify(parseOrThrow(input, given, badArguments)), context),
    };
  }
  return defineTool({
    name,
    description,
    input: Args,
    subject: 'args',
    readOnly: false,
    async run({ args = '' }, context) {
      const help = args.trim() === '--help' ? readHelp(join(folder, 'tool.md')) : undefined;
      return help ? { status: 'ok', output: help } : run(splitWords(args), undefined, context);
    },
  });
}

function findProgram(folder: string): 'run' | 'run.py' {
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
function splitWords(args: string): string[] {
  try {
    return split(args);
  } catch (error) {
    throw badArguments({ message: `args: ${messageOf(error)}. Close every quote.` });
  }
}
