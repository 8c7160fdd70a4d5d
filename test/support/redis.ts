import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Redis } from 'ioredis';
import { findProgram } from '#sandbox';
import { onCleanup, scratchFolder } from './basics.js';
import { Process } from './process.js';

const DURABLE = ['--appendonly', 'yes', '--appendfsync', 'always', '--save', ''];

/** A Redis process that a test can kill, freeze and start again on the same files. */
export class LocalRedis {
  readonly url: string;
  process: Process | undefined;
  private readonly folder = scratchFolder();

  constructor(private readonly options: string[] = []) {
    this.url = join(this.folder, 'redis.sock');
  }

  async start(): Promise<this> {
    const program = findProgram('redis-server') ?? 'valkey-server';
    this.process = new Process(
      [program, '--port', '0', '--unixsocket', this.url, ...DURABLE, ...this.options],
      this.folder,
    );
    await this.process.prints(/ready to accept connections/i);
    return this;
  }
}

/** The URL of a fresh Redis: in a container where a Docker engine answers, else a local process. */
export async function startRedis(): Promise<string> {
  const hasEngine = await promisify(execFile)('docker', ['version'], { timeout: 5000 }).then(
    () => true,
    () => false,
  );
  if (!hasEngine) return (await new LocalRedis().start()).url;
  const { GenericContainer } = await import('testcontainers');
  const container = await new GenericContainer('redis:7-alpine')
    .withCommand(['redis-server', ...DURABLE])
    .withExposedPorts(6379)
    .start();
  onCleanup(() => container.stop());
  return `redis://${container.getHost()}:${container.getMappedPort(6379)}`;
}

export function redisClient(url: string): Redis {
  const redis = new Redis(url, { retryStrategy: () => 100, maxRetriesPerRequest: null }).on(
    'error',
    () => undefined,
  );
  onCleanup(() => redis.disconnect());
  return redis;
}
