import type { ApiKey } from '#config';
import type { Models } from '#models';
import {
  type AgentInfo,
  type DailyUsage,
  type Errand,
  KeyChoice,
  type List,
  pagedList,
  type ListOptions,
  type ModelInfo,
  pageByName,
  type Paged,
  toPage,
  parseField,
  parseRequest,
  Refusal,
  type TranscribeFile,
  type UsageOptions,
  UsageRange,
} from '#protocol';
import {
  describeAgent,
  describeConfig,
  describeModel,
  listAgents,
  listModels,
  openModels,
} from '#runtime';
import {
  type Choices,
  countRequest,
  DAY_MS,
  keyOfToken,
  noteRefusal,
  takeRefusal,
  openChoices,
  openPasses,
  type Passes,
  readUsage,
  type Store,
} from '#store';
import type { ServedFiles } from '#workspace';
import type { JobsOptions } from './accept.js';
import { type FilesOptions, openFiles } from './files.js';
import { openJobs, type ServiceJobs } from './jobs.js';
import { openSchedules, type ServiceSchedules } from './schedules/schedules.js';
import type { Keyring } from './keyring.js';
import { openKeys, type ServiceKeys } from './keys.js';
import { Scope } from './scope.js';
import { openSessions, type ServiceSessions } from './sessions.js';
import { describeCaller, describeChannels, type KeyChannel, readStatus } from './status.js';
import { openTranscriber } from './transcribe.js';

const DEFAULT_USAGE_DAYS = 30;
const MAX_USAGE_DAYS = 366;

export type ServiceOptions = JobsOptions & FilesOptions;

/** An `Errand` whose lists also come as pages, and whose bytes also come as downloads. */
export interface ServiceErrand extends Errand {
  readonly jobs: ServiceJobs;
  readonly sessions: ServiceSessions;
  readonly files: ServedFiles;
  readonly keys: ServiceKeys;
  readonly schedules: ServiceSchedules;
  readonly transcribe: TranscribeFile;
  agents(options?: ListOptions): Paged<AgentInfo>;
  models(options?: ListOptions): Paged<ModelInfo>;
  usage(options?: UsageOptions): Paged<DailyUsage>;
  forKey(name: string): ServiceErrand;
}

/** The job service of one process: it tells who a caller is, and gives each its `Errand`. */
export class Service {
  readonly keyring: Keyring;
  readonly passes: Passes;
  readonly publicUrl: string | undefined;
  private readonly models: () => Models;

  constructor(private readonly options: ServiceOptions) {
    this.keyring = options.keyring;
    this.passes = openPasses(options.store);
    this.publicUrl = options.config.settings().public_url;
    this.models = openModels(options.config);
  }

  /** What `key` can do with the things of the key named `owner`, which may be `EVERY_KEY`. */
  as(key: ApiKey, owner = key.name, traceparent?: string): ServiceErrand {
    const { store, config } = this.options;
    const scope = new Scope(this.options, key, owner, traceparent);
    const allowedModels = async (): Promise<ModelInfo[]> =>
      (await scope.toDescribe()).models?.map((name) => describeModel(config.settings(), name)) ??
      listModels(config.settings(), this.models());
    return {
      jobs: openJobs(this.options, scope),
      sessions: openSessions(this.options, scope),
      files: openFiles(this.options, scope),
      keys: openKeys(this.options, scope),
      schedules: openSchedules(this.options, scope),
      transcribe: openTranscriber(this.options, scope),
      agents: (options) =>
        pagedList(
          async (page) => pageByName(listAgents(config, await scope.toDescribe()), page),
          options,
        ),
      agent: async (name, { signal } = {}) => {
        signal?.throwIfAborted();
        return describeAgent(config, await scope.toDescribe(), name, 'service');
      },
      config: async ({ signal } = {}) => {
        signal?.throwIfAborted();
        scope.requireAdmin();
        return describeConfig(config.settings(), 'service');
      },
      models: (options) =>
        pagedList(async (page) => pageByName(await allowedModels(), page), options),
      usage: (options = {}) =>
        pagedList(() => readUsagePage(store, scope.toList(), options), options),
      me: async ({ signal } = {}) => {
        signal?.throwIfAborted();
        return describeCaller(this.options, await scope.toDescribe());
      },
      status: async ({ signal } = {}) => {
        signal?.throwIfAborted();
        scope.requireAdmin();
        return readStatus(this.options);
      },
      forKey: (name) => this.as(key, parseField('key', KeyChoice, name), traceparent),
    };
  }

  /** The key that a job's events token was issued to. */
  async requireTokenHolder(job: string, token: string): Promise<ApiKey> {
    const name = await keyOfToken(this.options.store, job, token);
    const key = name === null ? undefined : await this.options.keyring.find(name);
    if (key) return key;
    throw new Refusal('unauthorized', 'This token has expired, or is not for this job.', 'token');
  }

  /** Refuses a request that is over the key's rate. */
  countRequest(key: ApiKey): Promise<void> {
    return countRequest(this.options.store, key);
  }

  /** Remembers for two minutes that a request, which `tag` describes, was refused and made no job. */
  noteRefusal(key: ApiKey, tag: string): Promise<void> {
    return noteRefusal(this.options.store, key.name, tag);
  }

  /** Whether such a request was refused. Each refusal is told once. */
  takeRefusal(key: ApiKey, tag: string): Promise<boolean> {
    return takeRefusal(this.options.store, key.name, tag);
  }

  /** The key's current session and provider, which every API process shares. */
  choices(key: ApiKey): Choices {
    return openChoices(this.options.store, key.name);
  }

  channels(key: ApiKey): Promise<KeyChannel[]> {
    return describeChannels(this.options, key);
  }

  checkReady(): Promise<void> {
    return this.options.store.checkReady();
  }
}

/** The range bounds it, so it is always one page. */
async function readUsagePage(
  store: Store,
  key: string,
  range: UsageOptions,
): Promise<List<DailyUsage>> {
  const { from, to } = parseRequest(UsageRange, range);
  const last = Math.floor((to ? Date.parse(to) : Date.now()) / DAY_MS);
  const first = from ? Date.parse(from) / DAY_MS : last - DEFAULT_USAGE_DAYS + 1;
  if (first > last || last - first >= MAX_USAGE_DAYS) {
    const message = `from: must be within ${MAX_USAGE_DAYS} days before to`;
    throw new Refusal('invalid_request', message, 'from');
  }
  const rows = await readUsage(store, key, first, last);
  return toPage(rows, rows.length, ({ day }) => day);
}
