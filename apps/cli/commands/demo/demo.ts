import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import { removeTree } from '#base/disk';
import { createLogger, type Logger } from '#base/telemetry';
import { ConfigError, mergeKeys, newSecret, type Settings } from '#config';
import { JobEvent } from '#protocol';
import { startScriptedModel } from '#scripted-model';

import { type Defer, withCleanup } from '../../cleanup.js';
import { installPrograms, programsFor } from '../../install/packages.js';
import { ensureModel, NoModelError } from '../../model.js';
import { sandboxFor } from '../../sandbox.js';
import { startService } from '../../service.js';
import { type Flags, prepareDataFolder, readSettings, watchSettings } from '../../settings.js';
import { stopRequested } from '../../signals.js';
import { print } from '../../terminal/output.js';
import { createRenderer } from './render.js';
import { DEMO_PROMPT, demoScript } from './script.js';

/** Runs a whole service for one job. It has its own data, Redis and port, so it takes no real job. */
export async function demo(flags: Flags, prompt: string | undefined): Promise<number> {
  if (prompt?.trim() === '') throw new ConfigError('The prompt is blank.');
  const configured = readSettings(flags);
  const logger = await createLogger(
    configured.given.has('log_level') ? configured.log_level : 'warn',
  );
  for (const warning of configured.warnings) logger.warn(warning);

  await installPrograms(programsFor({ ...configured, redis_url: undefined }));

  const stopped = stopRequested();
  return withCleanup(async (defer) => {
    const data = await mkdtemp(resolve(tmpdir(), 'errand-demo-'));
    defer(() => removeTree(data));
    const settings: Settings = {
      ...configured,
      data,
      secretFiles: [...configured.secretFiles, configured.data],
      host: '127.0.0.1',
      port: 0,
      redis_url: undefined,
      metrics_port: undefined,
      drain_seconds: 0,
      min_free_mb: 0,
    };
    prepareDataFolder(data);
    const sandbox = await sandboxFor(settings, logger, defer);
    const model = await Promise.race([
      realOrScriptedModel(settings, prompt, logger, defer),
      stopped,
    ]);
    if (!model) return 1;
    const secret = newSecret();
    const keys = mergeKeys({}, [{ name: 'demo', secret }]);
    const roles = {
      config: watchSettings({ ...flags, ...model }, logger),
      api: { keys: () => keys },
      worker: { sandbox },
    };
    const url = await startService(settings, roles, logger, defer);
    const completed = await Promise.race([
      showJob(`${url}/v1/jobs`, secret, prompt ?? DEMO_PROMPT),
      stopped,
    ]);
    return completed ? 0 : 1;
  });
}

async function realOrScriptedModel(
  settings: Settings,
  prompt: string | undefined,
  logger: Logger,
  defer: Defer,
): Promise<Flags> {
  try {
    return await ensureModel(settings, logger, defer);
  } catch (error) {
    // A model that the user named is not ours to replace.
    if (!(error instanceof NoModelError) || settings.local_model) throw error;
    const ignored = prompt === undefined ? '' : ' It cannot read your prompt.';
    print(
      `${error.message}\n\nThis demo uses a SCRIPTED model, which plays fixed replies.${ignored} All else is real.\n`,
    );
    const scripted = await startScriptedModel(demoScript);
    defer(() => scripted.close());
    return { model_url: scripted.url, model: 'scripted' };
  }
}

async function showJob(url: string, secret: string, prompt: string): Promise<boolean> {
  print(`> ${prompt}`);
  const response = await fetch(url, {
    method: 'POST',
    headers: { Authorization: `Bearer ${secret}`, Accept: 'text/event-stream' },
    body: JSON.stringify({ prompt }),
  });
  if (!response.ok || !response.body)
    throw new Error(`The job was refused: ${await response.text()}`);
  const render = createRenderer((text) => process.stdout.write(text));
  let completed = false;
  for await (const { data } of response.body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())) {
    const event = JobEvent.parse(JSON.parse(data));
    render(event);
    completed = event.type === 'job.completed';
  }
  return completed;
}
