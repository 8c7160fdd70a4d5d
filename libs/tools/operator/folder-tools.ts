import { closeSync, openSync, readSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { split } from 'shlex';
import { z } from 'zod';
import type { Tool, ToolContext, ToolResult } from '#agent';
import { errorMessage, shorten } from '#base';
import { statIfThere } from '#base/disk';
import { IS_WINDOWS, type Sandbox } from '#sandbox';
import type { Workspace } from '#workspace';
import { badArguments, defineTool, guessSubject, MAX_RESULT_CHARS } from '../define.js';
import { isBuiltIn } from '../registry.js';
import { commandOutcome, CommandText } from '../shell/command.js';
import { checkArguments } from './arguments.js';
import { cachedReader, formatWarning, type FoundTools, LineError } from './files.js';
import { type ManifestEntry, readManifest } from './manifest.js';

interface FolderToolHost extends Pick<Sandbox, 'run' | 'pathInside'> {
  workspace: Workspace;
  /** For a tool that names no time of its own. A model cannot ask for more, so this is generous. */
  seconds: number;
}

interface RunnableEntry extends ManifestEntry {
  /** The name of a file in the tool's folder. */
  program: string;
}

const MANIFEST = 'tools.json';
const WINDOWS_PROGRAMS = ['run.exe', 'run.cmd', 'run.py'];
const PYTHON = IS_WINDOWS ? 'python' : 'python3';

const Args = z.object({
  args: CommandText.optional().describe('Command-line arguments, quoted as in a shell; or --help'),
});

const readHelp = cachedReader((text) => shorten(text, MAX_RESULT_CHARS));

/** The enabled tools that `dir/tools.json` lists now. It never throws, and a missing folder is empty. */
export function folderTools(dir: string, host: FolderToolHost): FoundTools {
  const { entries, warnings } = findEntries(dir);
  return { tools: entries.map((entry) => folderTool(dir, entry, host)), warnings };
}

/** What `folderTools` would give a job, for a reader that has no job. */
export function listFolderTools(dir: string): Pick<Tool, 'name' | 'description'>[] {
  return findEntries(dir).entries;
}

function findEntries(dir: string): { entries: RunnableEntry[]; warnings: string[] } {
  const path = join(dir, MANIFEST);
  const entries: RunnableEntry[] = [];
  const mistakes: unknown[] = [];

  try {
    const manifest = readManifest(path);
    if (!manifest && statIfThere(dir)) throw new Error('is missing, so no tool is offered');
    mistakes.push(...(manifest?.mistakes ?? []));
    for (const entry of manifest?.entries.filter(({ enabled }) => enabled) ?? []) {
      try {
        const { name } = entry;
        if (isBuiltIn(name)) {
          throw new Error(`the name ${name} belongs to a built-in or MCP tool; choose another`);
        }
        entries.push({ ...entry, program: findProgram(join(dir, name)) });
      } catch (error) {
        mistakes.push(new LineError(entry.line, errorMessage(error)));
      }
    }
  } catch (error) {
    mistakes.push(error);
  }
  return { entries, warnings: mistakes.map((mistake) => formatWarning(path, mistake)) };
}

function folderTool(dir: string, entry: RunnableEntry, host: FolderToolHost): Tool {
  const { name, description, parameters, input, program, seconds = host.seconds } = entry;
  const folder = join(dir, name);

  /** A job can outlast the edit that disables its tool. */
  function requireEnabled(): void {
    const now = readManifest(join(dir, MANIFEST))?.entries.find((other) => other.name === name);
    if (!now?.enabled) throw new Error(`${name} has been disabled. Go on without it.`);
  }

  async function run(context: ToolContext, words: string[], stdin?: string): Promise<ToolResult> {
    const real = realpathSync(folder);
    const script = join(host.pathInside(real), program);
    const command = [...(program === 'run.py' ? [PYTHON] : []), script, ...words];
    // Only this tool's folder is mounted, so that it cannot start a tool that is disabled or denied.
    const access = { workspace: host.workspace.root, mounts: [real] };
    const result = await host.run({ command, input: stdin, seconds, ...access, ...context });
    return commandOutcome(result, seconds);
  }

  if (parameters && input) {
    const runWithJson: Tool['run'] = async (given, context) => {
      requireEnabled();
      return run(context, [], checkArguments(given, input, parameters));
    };
    return {
      name,
      description,
      parameters,
      readOnly: false,
      subject: guessSubject,
      run: runWithJson,
    };
  }
  return defineTool({
    name,
    description,
    input: Args,
    async run({ args = '' }, context) {
      requireEnabled();
      const help = args.trim() === '--help' ? readHelp(join(folder, 'tool.md')) : undefined;
      return help ? { output: help } : run(context, splitWords(args));
    },
  });
}

function findProgram(folder: string): string {
  if (IS_WINDOWS) {
    const found = WINDOWS_PROGRAMS.find((name) => statIfThere(join(folder, name))?.isFile());
    if (!found) throw new Error(`${folder} has none of ${WINDOWS_PROGRAMS.join(', ')}`);
    return found;
  }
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
    throw badArguments({ message: `args: ${errorMessage(error)}. Close every quote.` });
  }
}
