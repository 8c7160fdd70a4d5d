import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { removeTree } from '#base/disk';
import { createLogger, type Logger } from '#base/telemetry';
import { Client } from '#client';
import { ConfigError, type LiveConfig, mergeKeys, newSecret, type Settings } from '#config';
import { followJob, type Jobs } from '#protocol';
import { inOrder, startScriptedModel } from '#scripted-model';
import { ensureModel, NoModelError } from '../../install/model.js';
import { installPrograms, programsFor } from '../../install/packages.js';
import { closeOnCleanup, onCleanup, stopRequested } from '../../lifecycle.js';
import { requireServicePlatform } from '../../platform.js';
import { startSandbox, startService } from '../../service.js';
import { type Flags, prepareDataFolder, readSettings, watchSettings } from '../../settings.js';
import { createApprover } from '../../terminal/approval.js';
import { print } from '../../terminal/output.js';
import { createView } from '../../terminal/view.js';
import { offerLinks } from '../pages/links.js';
import { EXAMPLE_MODEL, startExamples } from './examples.js';
import { playDemo } from './script.js';
import { withExampleModel, writeExampleAgents } from './stage.js';

const DEMO_PROMPT =
  'Write a haiku about queues to haiku.txt. Then run `wc -w haiku.txt` and tell me how many words it has.';

const HAIKU = 'Jobs wait in a line\neach one finds a worker free\nnot one is let fall\n';

/** Stands in for a model on the demo's own prompt. The tools that it calls are real. */
const DEMO_SCRIPT = inOrder(
  { calls: [{ name: 'write_file', arguments: { path: 'haiku.txt', content: HAIKU } }] },
  { calls: [{ name: 'sh', arguments: { cmd: 'wc -w haiku.txt' } }] },
  ({ messages }) => ({
    text: `(Scripted answer.) I wrote the haiku, and wc says: ${messages.at(-1)?.content?.trim()}`,
  }),
);

/**
 * Runs a whole service for one job, or with `ui` until it is stopped. It has its own data, Redis and
 * port, so it takes no real job.
 */
export async function demo(flags: Flags, prompt: string | undefined, ui = false): Promise<void> {
  if (prompt?.trim() === '') throw new ConfigError('The prompt is blank.');
  const configured = readSettings(flags);
  requireServicePlatform(configured.sandbox);
  const logger = await createLogger(
    configured.given.has('log_level') ? configured.log_level : 'warn',
  );
  for (const warning of configured.warnings) logger.warn(warning);

  await installPrograms(programsFor({ ...configured, redis_url: undefined }));

  // A demo that is stopped before it has shown anything has failed.
  process.exitCode = 1;
  const stopped = stopRequested();
  const data = await mkdtemp(resolve(tmpdir(), 'errand-demo-'));
  onCleanup(() => removeTree(data));
  const settings: Settings = {
    ...configured,
    data,
    secretFiles: [...configured.secretFiles, configured.data],
    host: '127.0.0.1',
    port: ui && flags.port ? configured.port : 0,
    public_url: undefined,
    redis_url: undefined,
    metrics_port: undefined,
    drain_seconds: 0,
    min_free_mb: 0,
  };
  prepareDataFolder(data);
  const sandbox = await startSandbox(settings, logger);
  const real = await Promise.race([findRealModel(settings, prompt, logger), stopped]);
  if (!real) return;
  const config = await configure({ flags, real, data, ui }, logger);
  const secret = newSecret();
  const keys = mergeKeys({}, [{ name: 'demo', secret }]).map((key) => ({
    ...key,
    admin: true,
    manage: true,
  }));
  const api = await startService(settings, { config, keys: () => keys, sandbox }, logger);
  const client = new Client({ url: api?.url, key: secret });
  if (ui) {
    await showConsole(client, prompt);
    process.exitCode = 0;
    await stopped;
  } else if (await Promise.race([showJob(client.jobs, prompt ?? DEMO_PROMPT), stopped]))
    process.exitCode = 0;
}

/** Gives the flags that choose the model. */
async function findRealModel(
  settings: Settings,
  prompt: string | undefined,
  logger: Logger,
): Promise<Flags | 'none'> {
  try {
    return await ensureModel(settings, logger);
  } catch (error) {
    // The demo never replaces a model that the user has named.
    if (!(error instanceof NoModelError) || settings.local_model) throw error;
    const ignored = prompt === undefined ? '' : ' It cannot read your prompt.';
    print(
      `${error.message}\n\nThis demo uses a SCRIPTED model, which plays fixed replies.${ignored} All else is real.\n`,
    );
    return 'none';
  }
}

async function configure(
  { flags, real, data, ui }: { flags: Flags; real: Flags | 'none'; data: string; ui: boolean },
  logger: Logger,
): Promise<LiveConfig> {
  const { url } = closeOnCleanup(await startScriptedModel(ui ? playDemo : DEMO_SCRIPT));
  const model = real === 'none' ? { model_url: url, model_api: 'chat', model: 'scripted' } : real;
  if (!ui) return watchSettings({ ...flags, ...model }, logger);
  const agents_dir = await writeExampleAgents(data);
  return withExampleModel(watchSettings({ ...flags, ...model, agents_dir }, logger), url);
}

async function showConsole(client: Client, prompt: string | undefined): Promise<void> {
  await startExamples(client);
  if (prompt) await client.jobs.create({ prompt });
  print(
    `The console has example jobs, whose model "${EXAMPLE_MODEL}" is scripted and whose costs are made up.`,
  );
  print('Ctrl-C stops the demo, and erases them.');
  await offerLinks(async () => (await client.loginLink()).url);
}

async function showJob(jobs: Jobs, prompt: string): Promise<boolean> {
  print(`> ${prompt}`);
  const { id } = await jobs.create({ prompt });
  const { job } = await followJob(jobs, id, { onItem: createView(), ask: createApprover({}) });
  return job.status === 'completed';
}
