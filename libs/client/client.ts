import {
  AgentInfo,
  DailyUsage,
  type Errand,
  type ListOptions,
  listSchema,
  ModelInfo,
  type UsageOptions,
} from '#protocol';
import { Http } from './http.js';
import { Jobs } from './jobs.js';
import { type ClientOptions, readSettings } from './options.js';
import { Files, Sessions } from './sessions.js';

/** The HTTP API of a running errand. It holds nothing open between calls. */
export class Client implements Errand {
  readonly jobs: Jobs;
  readonly sessions: Sessions;
  readonly files: Files;
  readonly #http: Http;

  constructor(options: ClientOptions = {}) {
    this.#http = new Http(readSettings(options));
    this.jobs = new Jobs(this.#http);
    this.sessions = new Sessions(this.#http);
    this.files = new Files(this.#http);
  }

  agents(options: ListOptions = {}): AsyncGenerator<AgentInfo, void> {
    return this.#http.list(AgentInfo, '/v1/agents', options);
  }

  models(options: ListOptions = {}): AsyncGenerator<ModelInfo, void> {
    return this.#http.list(ModelInfo, '/v1/models', options);
  }

  /** Tokens and cost by day and model, newest first. */
  async *usage({ from, to, signal }: UsageOptions = {}): AsyncGenerator<DailyUsage, void> {
    const call = { path: '/v1/usage', query: { from, to }, signal };
    yield* (await this.#http.json(listSchema(DailyUsage), call)).data;
  }
}
