import { join } from 'node:path';
import { Redis } from 'ioredis';
import { findProgram } from '#sandbox';
import { onCleanup, scratchFolder } from './basics.js';
import { Process, runSync } from './process.js';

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

function dockerAnswers(): boolean {
  if (!findProgram('docker')) return false;
  // Docker finds its engine by the developer's own variables and home folder.
  return runSync(['timeout', '5', 'docker', 'version'], undefined, process.env).code === 0;
}

/** The URL of a fresh Redis: in a container where a Docker engine answers, else a local process. */
export async function startRedis(): Promise<string> {
  if (!dockerAnswers()) return (await new LocalRedis().start()).url;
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
