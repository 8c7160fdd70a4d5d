import type { Endpoint } from './connection.js';
import { startOnHost } from './process.js';
import type { McpJob, McpOptions, McpServer } from './types.js';

/** The job matters only to a server in the sandbox. */
export function endpointOf(
  name: string,
  server: McpServer,
  options: McpOptions,
  _job: Pick<McpJob, 'workspace' | 'network'>,
): Endpoint {
  return {
    server,
    log: (level, message) => options.onLog?.(level, name, message),
    start(program) {
      if (program.sandbox) throw new Error('sandbox: true is not supported.');
      return startOnHost(program, options.folder);
    },
  };
}
