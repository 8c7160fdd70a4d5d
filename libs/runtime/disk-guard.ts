import type { Tool, ToolResult } from '#agent';

const CHECK_EVERY_MS = 100;

function outOfSpace(what: string): ToolResult {
  return {
    status: 'error',
    output: `Error: the server is low on disk space, so this call ${what}.`,
    details: { fault: 'no_space' },
  };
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
