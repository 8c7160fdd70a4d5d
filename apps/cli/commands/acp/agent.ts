import { Readable, Writable } from 'node:stream';
import { agent, ndJsonStream, PROTOCOL_VERSION } from '@agentclientprotocol/sdk';
import { withCleanup } from '../../cleanup.js';
import { stopRequested } from '../../signals.js';
import { openScratch } from '../../standalone/instance.js';
import { openLocalSandbox } from '../../standalone/sandbox.js';
import { note } from '../../terminal/output.js';
import { openAcpConfig } from './config.js';
import { openSessions } from './sessions.js';

export interface AcpOptions {
  agentFile: string | undefined;
  sandbox: string | undefined;
  version: string;
}

/** Serves one client on standard input and output, until it closes the input. */
export function serveAcp({ agentFile, sandbox: mode, version }: AcpOptions): Promise<number> {
  return withCleanup(async (defer) => {
    const config = await openAcpConfig({ sandbox: mode }, agentFile, defer);
    const scratch = await openScratch(defer);
    const sandbox = await openLocalSandbox(config.settings(), scratch);
    defer(() => sandbox.close());
    const sessions = openSessions(config, sandbox, scratch);
    defer(() => sessions.closeAll());

    const connection = agent({ name: 'errand' })
      .onRequest('initialize', () => ({
        protocolVersion: PROTOCOL_VERSION,
        agentInfo: { name: 'errand', version },
        agentCapabilities: {
          promptCapabilities: { image: true, embeddedContext: true },
          mcpCapabilities: { http: true },
          sessionCapabilities: { close: {} },
        },
        authMethods: [],
      }))
      .onRequest('session/new', async ({ params, client }) => {
        const sessionId = await sessions.open(params);
        // After the response, which is where the client learns the id.
        setImmediate(() => {
          const update = { sessionUpdate: 'available_commands_update', availableCommands: [] };
          client.notify('session/update', { sessionId, update }).catch(() => undefined);
        });
        return { sessionId };
      })
      .onRequest('session/prompt', ({ params, client, signal }) =>
        sessions.prompt(params, client, signal),
      )
      .onRequest('session/close', ({ params }) => sessions.close(params.sessionId))
      .onNotification('session/cancel', ({ params }) => sessions.cancel(params.sessionId))
      .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
    note(`[acp] errand ${version} is ready`);
    await Promise.race([connection.closed, stopRequested()]);
    return 0;
  });
}
