import type { Endpoint } from './connection.js';
import { startInSandbox, startOnHost } from './process.js';
import type { McpOptions, McpServer, Place } from './types.js';

export function endpointOf(
  name: string,
  server: McpServer,
  { sandbox, folder, onLog }: McpOptions,
  place: Place,
): Endpoint {
  return {
    server,
    log: (level, message) => onLog?.(level, name, message),
    start: (program) =>
      program.sandbox ? startInSandbox(program, sandbox, place) : startOnHost(program, folder),
  };
}
