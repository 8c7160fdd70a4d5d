import type { Queue } from 'bullmq';
import type { Redis } from 'ioredis';
import type { Logger, Metrics } from '#base/telemetry';
import type { Change } from '#protocol';
import type { Ending } from '#runtime';
import type { Feed } from './feed.js';
import type { ScriptName, ScriptReply } from './scripts.js';

export const QUEUE_PREFIX = 'errand:bull';
export type QueueName = 'jobs' | 'distill' | 'webhooks';

export interface StoreOptions {
  redisUrl: string;
  dataFolder: string;
  retentionSeconds: number;
  maxLogMb: number;
  /** While Redis is away, a patient store waits for it and any other refuses at once. */
  patient: boolean;
  /** Whether to take up the tasks that other processes have left. */
  sweeps: boolean;
  logger: Logger;
  metrics: Metrics;
}

/** One process's way to the jobs: Redis and the data folder. */
export interface Store extends StoreOptions {
  redis: Redis;
  queue(name: QueueName): Queue;
  feed: Feed;
  /** Stores an ended job's patch. Only a worker has it, since it takes a sandbox. */
  keepChanges?: (ending: Ending) => Promise<Change[] | undefined>;
  /** Runs a script and starts on what it made due. `acted` resolves when that has been tried. */
  call(
    script: ScriptName,
    args: object,
    ...texts: string[]
  ): Promise<ScriptReply & { acted: Promise<unknown> }>;
  /** Rejects if Redis is away, or holds data of a newer format. */
  checkReady(): Promise<void>;
  /** Resolves at the first connection to Redis, or after `ms`. */
  connected(ms: number): Promise<boolean>;
  close(): Promise<void>;
}
