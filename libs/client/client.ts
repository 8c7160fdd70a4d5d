import { z } from 'zod';
import { DailyUsage, listSchema } from '#protocol';
import { Files } from './files.js';
import { Http, type ListOptions } from './http.js';
import { Jobs } from './jobs.js';
import { type Abortable, type ClientOptions, settingsOf } from './options.js';
import { Sessions } from './sessions.js';

const ModelInfo = z.object({ name: z.string() });
export type ModelInfo = z.infer<typeof ModelInfo>;

const AgentInfo = ModelInfo.extend({
  description: z.string().nullable(),
  model: z.string().nullable(),
});
export type AgentInfo = z.infer<typeof AgentInfo>;

/** UTC days such as `2026-01-31`. Default: the last 30. */
export interface UsageOptions extends Abortable {
  from?: string;
  to?: string;
}

/** The HTTP API of a running errand. It holds nothing open between calls. */
export class Client {
  readonly jobs: Jobs;
  readonly sessions: Sessions;
  readonly files: Files;
  readonly #http: Http;

  constructor(options: ClientOptions = {}) {
    this.#http = new Http(settingsOf(options));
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
