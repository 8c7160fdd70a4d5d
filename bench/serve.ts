import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../test/support/basics.js';
import type { Client } from '../test/support/client.js';
import type { Env } from '../test/support/process.js';
import { serveWithDefaults } from '../test/support/stack.js';

export interface Served {
  client: Client;
  pid: number;
  redisSocket: string;
}

/** `errand serve` on its default settings. */
export async function serve(modelUrl: string, env: Env = {}): Promise<Served> {
  const folder = scratchFolder();
  const { server, client } = await serveWithDefaults(folder, {
    ERRAND_MODEL_URL: modelUrl,
    ...env,
  });
  return { client, pid: server.pid, redisSocket: join(folder, '.errand/redis/redis.sock') };
}

/** The memory of a process and all below it. A shared page is divided among those that share it. */
export function measureMegabytes(pid: number): number {
  const read = (name: string): string => readFileSync(`/proc/${pid}/${name}`, 'utf8');
  const own = Number(/^Pss:\s+(\d+)/m.exec(read('smaps_rollup'))?.[1]) / 1024;
  const children = read(`task/${pid}/children`).match(/\d+/g) ?? [];
  return children.reduce(
    (sum: number, child: string) => sum + measureMegabytes(Number(child)),
    own,
  );
}
