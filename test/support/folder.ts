import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Tool, ToolResult } from '#agent';
import { errorMessage } from '#base';
import type { JsonObject } from '#protocol';
import { scratchFolder } from './basics.js';

/** A new folder with these files. Those that start with `#!` are executable. */
export function folderWith(files: Record<string, string | Buffer>): string {
  const folder = join(scratchFolder(), 'a folder');
  mkdirSync(folder);
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content, {
      mode: String(content).startsWith('#!') ? 0o755 : 0o644,
    });
  }
  return folder;
}

/** A tool's result as the loop would record it. */
export function call(
  tool: Tool,
  input: JsonObject,
  signal: AbortSignal = new AbortController().signal,
): Promise<ToolResult> {
  return tool
    .run(input, { signal, onOutput: () => undefined })
    .catch((error: unknown) => ({ status: 'error', output: errorMessage(error) }));
}
