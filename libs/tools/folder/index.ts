import { join } from 'node:path';
import type { Tool } from '#agent';
import { messageOf } from '#base';
import { type Entry, readManifest } from './manifest.js';
import { folderTool, type FolderToolHost } from './tool.js';
import { LineError, statIfThere, warningOf } from './watched-file.js';

export interface FolderToolOptions extends FolderToolHost {
  /** The names of the built-in tools, whether or not this job has them. */
  reserved: readonly string[];
}

export interface FoundTools {
  tools: Tool[];
  /** `file:line: what is wrong`, for each thing that was left out. */
  warnings: string[];
}

/** The enabled tools that `dir/tools.json` lists now. It never throws, and a missing folder is empty. */
export function folderTools(dir: string, options: FolderToolOptions): FoundTools {
  const path = join(dir, 'tools.json');
  const tools: Tool[] = [];
  const mistakes: unknown[] = [];

  function offer(entry: Entry): Tool {
    const { name } = entry;
    if (options.reserved.includes(name) || name.startsWith('mcp_')) {
      throw new Error(`the name ${name} belongs to a built-in or MCP tool; choose another`);
    }
    const tool = folderTool(dir, entry, options);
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
  return { tools, warnings: mistakes.map((mistake) => warningOf(path, mistake)) };
}
