import type { Tool } from '#agent';

/** Gives a time limit to a tool that runs no command. The tool must heed its signal. */
export function withDeadline(tool: Tool, seconds: number): Tool {
  return {
    ...tool,
    async run(input, context) {
      const late = new AbortController();
      const timer = setTimeout(() => late.abort(), seconds * 1000);
      try {
        const signal = AbortSignal.any([context.signal, late.signal]);
        return await tool.run(input, { ...context, signal });
      } catch (error) {
        if (!late.signal.aborted) throw error;
        const next = tool.readOnly ? 'Ask' : 'Check what it did, and ask';
        const output = `Error: the call timed out after ${seconds} s. ${next} for less at a time.`;
        return { status: 'error', output };
      } finally {
        clearTimeout(timer);
      }
    },
  };
}
