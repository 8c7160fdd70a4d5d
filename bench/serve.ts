import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../test/support/basics.js';
import { Client } from '../test/support/client.js';
import { type Env, errand } from '../test/support/process.js';

export interface Served {
  client: Client;
  pid: number;
  redisSocket: string;
}

/** `errand serve` on its default settings. */
export async function serve(modelUrl: string, env: Env = {}): Promise<Served> {
  const folder = scratchFolder();
  const server = errand(['serve'], folder, {
    ERRAND_PORT: '0',
    ERRAND_MODEL_URL: modelUrl,
    ...env,
  });
  const url = await server.prints(/listening on (http:[^,]+),/);
  const client = new Client(url, await server.prints(/Bearer (\w+)"/));
  return { client, pid: server.pid, redisSocket: join(folder, '.errand/redis/redis.sock') };
}

/** Of a process and all below it. Pages that they share count once, in proportion. */
export function megabytesOf(pid: number): number {
  const read = (name: string): string => readFileSync(`/proc/${pid}/${name}`, 'utf8');
  const own = Number(/^Pss:\s+(\d+)/m.exec(read('smaps_rollup'))?.[1]) / 1024;
  const children = read(`task/${pid}/children`).match(/\d+/g) ?? [];
  return children.reduce((sum: number, child: string) => sum + megabytesOf(Number(child)), own);
}
