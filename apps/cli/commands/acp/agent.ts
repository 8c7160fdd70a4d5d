import { mkdir, realpath, stat } from 'node:fs/promises';
import { isAbsolute, join, resolve } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { type Diff, ndJsonStream, RequestError } from '@agentclientprotocol/sdk';
import { removeTree } from '#base/disk';
import { type AcpHost, connectAcp } from '#facades/acp';
import { openLocal } from '#local';
import type { Call } from '#protocol';
import { previewCall } from '#tools';
import { withCleanup } from '../../cleanup.js';
import { openLocalSandbox } from '../../local/sandbox.js';
import { openLocalServices, openScratch } from '../../local/services.js';
import { stopRequested } from '../../signals.js';
import { note, showWarning } from '../../terminal/output.js';
import { openAcpConfig, sessionConfig } from './config.js';

export interface AcpOptions {
  agentFile: string | undefined;
  sandbox: string | undefined;
  version: string;
}

/** Serves one client on standard input and output, until it closes the input. */
export function serveAcp({ agentFile, sandbox: mode, version }: AcpOptions): Promise<number> {
  return withCleanup(async (defer) => {
    const config = await openAcpConfig({ sandbox: mode }, agentFile, defer);
    const parent = await openScratch(defer);
    const sandbox = await openLocalSandbox(config.settings(), parent);
    defer(() => sandbox.close());
    const shared = openLocalServices(sessionConfig(config, [], parent), sandbox);
    defer(shared.close);

    const openSession: AcpHost['openSession'] = async (id, { cwd, mcpServers }) => {
      const workspace = await requireDirectory(cwd);
      const scratch = join(parent, id);
      await mkdir(scratch);
      const own =
        mcpServers.length > 0
          ? openLocalServices(sessionConfig(config, mcpServers, workspace), sandbox)
          : undefined;
      const services = own ?? shared;
      const errand = await openLocal({ services, workspace, scratch, forgetsCancelled: true });
      return {
        errand,
        preview: (call) => previewChange(call, workspace),
        async close() {
          await errand.close();
          await Promise.all([own?.close(), removeTree(scratch)]);
        },
      };
    };

    const stream = ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin));
    const connection = connectAcp({ version, openSession, onWarning: showWarning }, stream);
    defer(connection.closeSessions);
    note(`[acp] errand ${version} is ready`);
    await Promise.race([connection.closed, stopRequested()]);
    return 0;
  });
}

async function requireDirectory(cwd: string): Promise<string> {
  const stats = isAbsolute(cwd) ? await stat(cwd).catch(() => undefined) : undefined;
  if (stats?.isDirectory()) return realpath(cwd);
  throw RequestError.invalidParams(undefined, 'cwd must be the absolute path of a directory');
}

/** There is no preview of a call that would fail, or that replaces a file that is not text. */
async function previewChange(call: Call, root: string): Promise<Diff | undefined> {
  const workspace = { root, staging: root, owner: undefined };
  const change = await previewCall(workspace, call).catch(() => undefined);
  return (
    change && { path: resolve(root, change.path), oldText: change.before, newText: change.after }
  );
}
