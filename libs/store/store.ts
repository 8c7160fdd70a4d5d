import type { Queue } from 'bullmq';
import type { Redis } from 'ioredis';
import type { Logger, Metrics, Tracer } from '#base/telemetry';
import type { Feed } from './log/feed.js';
import type { ScriptArgs, ScriptName, ScriptReply } from './scripts.js';

export type QueueName = 'jobs' | 'distill' | 'webhooks';

export interface StoreOptions {
  redisUrl: string;
  sentinelPassword?: string;
  /** How many replicas must confirm a write that others will rely on. None by default. */
  replicas?: number;
  dataFolder: string;
  retentionSeconds: number;
  maxLogMb: number;
  /** While Redis is away, a patient store waits for it and any other refuses at once. */
  patient: boolean;
  /** Whether to take up the tasks that other processes have left. */
  sweeps: boolean;
  /** Ends a job that was stopped while no worker had it. Without this, another process does. */
  endStoppedJob?: (store: Store, job: string) => Promise<void>;
  logger: Logger;
  metrics: Metrics;
  /** Only if a collector is configured. */
  tracer?: Tracer;
}

/** One process's access to the jobs: Redis and the data folder. */
export interface Store extends StoreOptions {
  redis: Redis;
  queues: Record<QueueName, Queue>;
  feed: Feed;
  /** Runs a script and starts the tasks that it made due. `acted` resolves when they were tried. */
  call<Name extends ScriptName>(
    script: Name,
    args: ScriptArgs<Name>,
    ...texts: string[]
  ): Promise<ScriptReply<Name> & { acted: Promise<unknown> }>;
  /**
   * Makes a write, and waits until `replicas` replicas have it and all that came before. It makes
   * the write again after a cut connection. If they do not confirm, a store that is not patient
   * refuses. Once `giveUp` has aborted, one attempt at a confirmation is enough.
   */
  durably<T>(write: () => Promise<T>, giveUp?: AbortSignal): Promise<T>;
  /** Opens a connection for BullMQ, which the store closes. */
  connect(): Redis;
  /** Rejects if Redis is away, takes no writes, or holds data of a newer format. */
  checkReady(): Promise<void>;
  /** Resolves at the first connection to Redis, or after `ms`. */
  connected(ms: number): Promise<unknown>;
  close(): Promise<void>;
}
