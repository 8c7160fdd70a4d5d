// Has a release store the kinds of data that the first release did not have.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { until } from '../support/basics.js';
import type { Client } from '../support/client.js';
import { git, type GitServer } from '../support/git-server.js';
import { signIn } from '../support/login.js';
import type { Stack } from '../support/stack.js';
import { storeChannelData } from './channel-data.js';
import {
  allowTask,
  CONFIG,
  PUSH,
  RESPONSE,
  SCHEDULE,
  sendA2a,
  STEERED,
  TASK,
  TRACE_ID,
} from './scenes.js';

const DAY_MS = 86_400_000;

const Created = z.object({ id: z.string() });
const Responded = Created.extend({ errand: Created });
const Sent = z.object({ task: Created });
const CreatedKey = z.object({ secret: z.string() });

export interface LaterData {
  jobs: Record<'pushed' | 'steered' | 'deferred' | 'responded' | 'asking' | 'chatted', string>;
  /** The routes whose answers are recorded too. */
  paths: string[];
  /** What errand's callers and the git server keep. */
  outside: {
    secrets: Record<'made' | 'revoked', string>;
    /** The headers of a browser that has signed in. */
    login: Record<string, string>;
    response: string;
    branch: string;
  };
}

/** Stops the worker on its way, so that jobs stay queued. The first release gives undefined. */
export async function storeLaterData(
  stack: Stack,
  client: Client,
  server: GitServer,
  stopWorker: () => Promise<unknown>,
): Promise<LaterData | undefined> {
  const createJob = async (request: object, headers?: Record<string, string>): Promise<string> =>
    Created.parse((await client.post('/v1/jobs', request, headers)).body).id;
  const createKey = async (name: string): Promise<string> =>
    CreatedKey.parse((await client.post('/v1/keys', { name })).body).secret;

  if ((await client.post('/v1/schedules', SCHEDULE)).status === 404) {
    await stopWorker();
    return undefined;
  }
  const pushed = await createJob({ ...PUSH, repo: { url: server.url } });
  await until(async () => (await client.get(`/v1/jobs/${pushed}`)).text.includes('"completed"'));
  const response = Responded.parse((await client.post('/openai/v1/responses', RESPONSE)).body);
  const asking = Sent.parse((await sendA2a(client, TASK)).body).task.id;
  Sent.parse((await sendA2a(client, allowTask(asking))).body);
  const chatted = await storeChannelData(stack);
  await stopWorker();
  await storeChoices(stack, client);

  const { prompt, message } = STEERED;
  const steered = await createJob(
    { prompt },
    { traceparent: `00-${TRACE_ID}-b7ad6b7169203331-01` },
  );
  await client.post(`/v1/jobs/${steered}/messages`, { text: message });
  const deferred = await createJob({ prompt, start_at: new Date(Date.now() + DAY_MS) });
  const secrets = { made: await createKey('made'), revoked: await createKey('revoked') };
  await client.send('DELETE', '/v1/keys/revoked');
  const { headers: login } = await signIn(client.url, { key: secrets.made });
  const branch = git(server.folder, ['fast-export', PUSH.push.branch]);
  return {
    jobs: { pushed, steered, deferred, responded: response.errand.id, asking, chatted },
    paths: ['/v1/schedules', '/v1/keys', '/v1/keys?revoked=true'],
    outside: { secrets, login, response: response.id, branch },
  };
}

/** Chooses a current session and a provider on agent.cpp's routes. */
async function storeChoices({ folder, model }: Stack, client: Client): Promise<void> {
  const spare = {
    providers: { spare: { url: model.url } },
    models: { spare: { provider: 'spare' } },
  };
  writeFileSync(join(folder, 'errand.yaml'), JSON.stringify({ ...CONFIG, ...spare }));
  await until(
    async () => (await client.post('/api/provider', { provider_id: 'spare' })).status === 200,
  );
  const { status, text } = await client.post('/api/session/msg', { session_id: 'archived' });
  if (status !== 200) throw new Error(`No session was chosen: ${text}`);
}
