// Every worker contends for each channel's lease, and the one that has it runs the channel.
import { isDeepStrictEqual } from 'node:util';
import { errorMessage, onAbort, pause } from '#base';
import type { ApiKey, ChannelSettings } from '#config';
import { runChannel } from '#facades/channel';
import { type ChannelStatus, Refusal } from '#protocol';
import { Service, type ServiceOptions } from '#service';
import { ChannelLease, LeaseLostError, waitAtMost } from '#store';
import { type Account, connect, openTransport, readAccount } from './connect.js';

/** How long a channel that stops may take to finish its sends. */
const STOP_MS = 5000;
const SECONDS_AFTER_FAILURE = 5;

export interface ChannelOptions extends ServiceOptions {
  worker: string;
  leaseMs: number;
}

const ignore = (): void => undefined;

export class Contender {
  private readonly service: Service;
  private readonly lookSeconds: number;
  private problem: string | undefined;

  constructor(
    private readonly options: ChannelOptions,
    private readonly name: string,
    private readonly closing: AbortSignal,
  ) {
    this.service = new Service(options);
    this.lookSeconds = Math.min(1, options.leaseMs / 3000);
  }

  /** Goes on until the worker closes, or the channel leaves the config. */
  async run(): Promise<void> {
    const { options, name, closing } = this;
    for (let settings; !closing.aborted && (settings = this.findSettings());) {
      const lease = new ChannelLease(options.store, {
        name,
        key: settings.key,
        leaseMs: options.leaseMs,
      });
      try {
        const account = await this.prepare(settings);
        this.problem = undefined;
        if (await lease.hold('take', this.describe(account))) await this.serve(account, lease);
      } catch (error) {
        this.report(errorMessage(error));
        // The lease is left to a worker that may have the key or the login.
        await lease
          .hold('decline', { ...this.describe(settings), state: 'stopped', worker: null })
          .catch(ignore);
      }
      await pause(this.lookSeconds, closing).catch(ignore);
    }
  }

  private findSettings(): ChannelSettings | undefined {
    const { channels } = this.options.config.settings();
    return Object.hasOwn(channels, this.name) ? channels[this.name] : undefined;
  }

  /** Throws why this worker cannot run the channel. */
  private async prepare(settings: ChannelSettings): Promise<Account> {
    await this.findKey(settings);
    return readAccount(this.options.config.settings(), this.name, settings);
  }

  private async findKey({ key: name }: ChannelSettings): Promise<ApiKey> {
    const key = await this.options.keyring.find(name);
    if (key) return { ...key, isolatesSessions: true };
    throw new Refusal(
      'unauthorized',
      `The key ${name} is revoked, or the worker does not know it.`,
    );
  }

  private async serve(account: Account, lease: ChannelLease): Promise<void> {
    const { name, service } = this;
    const logger = this.options.store.logger.child({ channel: name });
    const { allow, agent, model, think } = account;
    const connection = connect(account);
    const stop = new AbortController();
    const unlink = onAbort(this.closing, () => stop.abort());
    logger.info('channel started');
    const host = {
      name,
      allow,
      terms: { agent, model, think },
      transport: openTransport(account, connection),
      lease,
      errand: async () => service.as(await this.findKey(account)),
      countRequest: async () => service.countRequest(await this.findKey(account)),
      onPoll: (problem: string | undefined) => this.report(problem),
      warn: (message: string) => logger.warn(message),
    };
    const running = runChannel(host, stop.signal).catch(async (error: unknown) => {
      if (error instanceof LeaseLostError) return;
      this.report(errorMessage(error));
      await pause(SECONDS_AFTER_FAILURE, stop.signal).catch(ignore);
    });
    void running.then(() => stop.abort());
    try {
      await this.keep(account, lease, stop.signal);
    } finally {
      stop.abort();
      unlink();
      await waitAtMost(STOP_MS, running);
      await connection.close();
      await lease.hold('release', this.describe(account));
      logger.info('channel stopped');
    }
  }

  /** Renews the lease for as long as the channel should run as it was started. */
  private async keep(account: Account, lease: ChannelLease, stopped: AbortSignal): Promise<void> {
    for (;;) {
      await pause(this.lookSeconds, stopped).catch(ignore);
      const settings = this.findSettings();
      if (stopped.aborted || !settings) return;
      if (!isDeepStrictEqual(await this.prepare(settings), account)) return;
      if (!(await lease.hold('keep', this.describe(account)))) return;
    }
  }

  private describe({ type, key }: ChannelSettings): ChannelStatus {
    const { name, problem = null } = this;
    const state = problem === null ? 'running' : 'failing';
    return { name, type, key, state, worker: this.options.worker, problem };
  }

  private report(problem: string | undefined): void {
    if (problem === this.problem) return;
    this.problem = problem;
    const { logger } = this.options.store;
    if (problem) logger.warn({ channel: this.name, problem }, 'a channel is not working');
    else logger.info({ channel: this.name }, 'a channel works again');
  }
}
