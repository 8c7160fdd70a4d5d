import type { Tool, ToolResult } from '#agent';
import { DRY_RUN, lowOnDisk } from './prompts.js';

const CHECK_EVERY_MS = 100;

/** The same tool, with a result that says that it did not run. */
export function disableForDryRun(tool: Tool): Tool {
  const result: ToolResult = { status: 'ok', output: DRY_RUN, details: { dry_run: true } };
  return { ...tool, remote: undefined, readOnly: true, run: () => Promise.resolve(result) };
}

/** Keeps a tool that writes from taking the disk space that logs and memory need. */
export function guardDisk(tool: Tool, hasRoom: () => Promise<boolean>): Tool {
  if (tool.readOnly) return tool;
  return {
    ...tool,
    async run(input, context) {
      if (!(await hasRoom())) return outOfSpace('was not run');
      const full = new AbortController();
      const watch = setInterval(() => {
        void hasRoom().then(
          (room) => room || full.abort(),
          () => full.abort(),
        );
      }, CHECK_EVERY_MS);
      try {
        const signal = AbortSignal.any([context.signal, full.signal]);
        const result = await tool.run(input, { ...context, signal });
        return full.signal.aborted && result.status === 'interrupted'
          ? outOfSpace('was stopped')
          : result;
      } catch (error) {
        if (full.signal.aborted) return outOfSpace('was stopped');
        throw error;
      } finally {
        clearInterval(watch);
      }
    },
  };
}

function outOfSpace(what: Parameters<typeof lowOnDisk>[0]): ToolResult {
  return { status: 'error', output: lowOnDisk(what), details: { fault: 'no_space' } };
}
