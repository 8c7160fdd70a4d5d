import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { PROJECT, scratchFolder } from './basics.js';
import { Client } from './client.js';
import { startTestModel, type TestModel } from './model.js';
import { type Env, errand, type Input, type Process } from './process.js';
import { startRedis } from './redis.js';

export const SECRET = 'secret-of-admin';

const LISTENING = /listening on (http:[^,]+),/;

export interface StackOptions {
  env?: Env;
  /** The content of errand.yaml. JSON is YAML. */
  config?: object;
  redisUrl?: string;
  /** The built checkout to run, if not this one. */
  root?: string;
}

const Conversation = z.array(z.looseObject({ role: z.string(), content: z.string().nullable() }));

/** A folder, a Redis and a scripted model, on which a test starts real errand processes. */
export class Stack {
  readonly data: string;
  /** Every process that was started, also those that have ended. */
  readonly processes: Process[] = [];

  private constructor(
    readonly folder: string,
    readonly model: TestModel,
    readonly redisUrl: string,
    private readonly env: Env,
    private readonly root: string,
  ) {
    this.data = env.ERRAND_DATA ?? join(folder, '.errand');
  }

  static async open({
    env = {},
    config,
    redisUrl,
    root = PROJECT,
  }: StackOptions = {}): Promise<Stack> {
    const folder = scratchFolder();
    if (config) writeFileSync(join(folder, 'errand.yaml'), JSON.stringify(config));
    return new Stack(folder, await startTestModel(), redisUrl ?? (await startRedis()), env, root);
  }

  start(command: string, env: Env = {}, input?: Input): Process {
    const variables = {
      ERRAND_PORT: '0',
      ERRAND_API_KEYS: `admin:${SECRET}`,
      ERRAND_REDIS_URL: this.redisUrl,
      ERRAND_MODEL_URL: this.model.url,
      ...this.env,
      ...env,
    };
    const started = errand(command.split(' '), this.folder, variables, input, this.root);
    this.processes.push(started);
    return started;
  }

  async api(env?: Env, command = 'api'): Promise<{ process: Process; client: Client }> {
    const process = this.start(command, env);
    return {
      process,
      client: new Client(await process.prints(LISTENING), SECRET),
    };
  }

  serve(env?: Env): Promise<{ process: Process; client: Client }> {
    return this.api(env, 'serve');
  }

  async worker(env?: Env): Promise<Process> {
    const process = this.start('worker', env);
    await process.prints(/worker started/);
    return process;
  }

  addAgent(name: string, settings: object): void {
    const folder = join(this.folder, 'agents');
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${name}.yaml`), JSON.stringify(settings));
  }

  sessionFolder(name: string, key = 'admin'): string | undefined {
    const parent = join(this.data, 'sessions', key);
    const found = readdirSync(parent).find((entry) => entry.startsWith(`${name}.ses_`));
    return found && join(parent, found);
  }

  conversation(session: string, key?: string): z.infer<typeof Conversation> {
    const file = readFileSync(`${this.sessionFolder(session, key)}/memory/conversation.json`);
    return Conversation.parse(JSON.parse(new TextDecoder().decode(file)));
  }
}

/** `errand serve` as a user first runs it: with a Redis and a key of its own. */
export async function serveWithDefaults(
  folder: string,
  env: Env,
  startSeconds?: number,
): Promise<{ server: Process; client: Client }> {
  const server = errand(['serve'], folder, { ERRAND_PORT: '0', ...env });
  const url = await server.prints(LISTENING, startSeconds);
  return { server, client: new Client(url, await server.prints(/Bearer (\w+)"/)) };
}
