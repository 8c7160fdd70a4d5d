import {
  type Abortable,
  AgentDetails,
  AgentInfo,
  DailyUsage,
  type Errand,
  type ListOptions,
  listSchema,
  LoginLink,
  Me,
  ModelInfo,
  ServiceStatus,
  ShownConfig,
  type UsageOptions,
} from '#protocol';
import { Http, segment } from './http.js';
import { Jobs } from './jobs.js';
import { Keys } from './keys.js';
import { type ClientOptions, readSettings, type Settings } from './options.js';
import { Schedules } from './schedules.js';
import { Files, Sessions } from './sessions.js';

/** The HTTP API of a running errand. It holds nothing open between calls. */
export class Client implements Errand {
  readonly jobs: Jobs;
  readonly sessions: Sessions;
  readonly files: Files;
  readonly keys: Keys;
  readonly schedules: Schedules;
  readonly #http: Http;
  readonly #settings: Settings;

  constructor(options: ClientOptions = {}) {
    this.#settings = readSettings(options);
    this.#http = new Http(this.#settings);
    this.jobs = new Jobs(this.#http);
    this.sessions = new Sessions(this.#http);
    this.files = new Files(this.#http);
    this.keys = new Keys(this.#http);
    this.schedules = new Schedules(this.#http);
  }

  /** A client for the things of the key with this name, or of every key with `*`. */
  forKey(name: string): Client {
    return new Client({ ...this.#settings, forKey: name });
  }

  /** The key's rights, its limits and what is left of them. */
  async me({ signal }: Abortable = {}): Promise<Me> {
    return this.#http.json(Me, { path: '/v1/me', signal });
  }

  /** A link that signs a browser in to the console as this key, once. */
  async loginLink({ signal }: Abortable = {}): Promise<LoginLink> {
    return this.#http.json(LoginLink, { method: 'POST', path: '/v1/login/link', signal });
  }

  /** For admins: the workers, the providers, Redis and the disk. */
  async status({ signal }: Abortable = {}): Promise<ServiceStatus> {
    return this.#http.json(ServiceStatus, { path: '/v1/status', signal });
  }

  /** For admins: the settings, providers and models in force, without secrets. */
  async config({ signal }: Abortable = {}): Promise<ShownConfig> {
    return this.#http.json(ShownConfig, { path: '/v1/config', signal });
  }

  /** Its settings, tools and MCP servers. */
  async agent(name: string, { signal }: Abortable = {}): Promise<AgentDetails> {
    const path = `/v1/agents/${segment('The agent name', name)}`;
    return this.#http.json(AgentDetails, { path, signal });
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
