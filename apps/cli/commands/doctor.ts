import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { ModelRequest } from '#agent';
import { errorMessage } from '#base';
import { measureSpace, removeTree } from '#base/disk';
import { createLogger, createMetrics, type Logger } from '#base/telemetry';
import type { Settings } from '#config';
import { openRules } from '#routing';
import { openModels, openRouter, toRulesOptions } from '#runtime';
import { durabilityWarnings, memoryWarnings, workspacesFolder } from '#store';
import { checkMcp } from '#tools';
import { openWorkerSandbox } from '#worker';
import { prepareWorkspace } from '#workspace';
import { ensureModel, hasModelAtHand, MODEL_REMEDY } from '../install/model.js';
import { describeLack, installAdvice, type Package, programsFor } from '../install/packages.js';
import { startLocalRedis } from '../install/redis.js';
import { cleanUp, closeOnCleanup, onCleanup } from '../lifecycle.js';
import { requireServicePlatform } from '../platform.js';
import { NO_SANDBOX, openConfiguredStore } from '../service.js';
import { type Flags, prepareDataFolder, readSettings, watchSettings } from '../settings.js';
import { print } from '../terminal/output.js';
import { checkChannels } from './channels.js';

const REDIS_MS = 3000;
const MODEL_SECONDS = 180;

interface Finding {
  found: string;
  warnings?: string[];
}

/** A check throws an error that says what is wrong, and the remedy. */
type Check = (settings: Settings, logger: Logger, flags: Flags) => Promise<Finding>;

/** Tries each part for real. It installs and downloads nothing. */
export async function doctor(flags: Flags): Promise<void> {
  let settings: Settings;
  try {
    settings = readSettings(flags);
    requireServicePlatform(settings.sandbox);
  } catch (error) {
    report('FAIL', 'config', errorMessage(error));
    process.exitCode = 2;
    return;
  }
  const logger = await createLogger('silent');
  const checks: Record<string, Check> = {
    config: checkConfig,
    data: checkData,
    redis: checkRedis,
    sandbox: checkSandbox,
    model: checkModel,
    ...(Object.keys(settings.mcp).length > 0 && { mcp: checkServers }),
    ...(Object.keys(settings.channels).length > 0 && {
      channels: () => checkChannels(watchSettings(flags, logger)),
    }),
  };
  for (const [name, check] of Object.entries(checks)) {
    try {
      const { found, warnings = [] } = await check(settings, logger, flags).finally(cleanUp);
      report('ok', name, found);
      for (const warning of warnings) report('warn', name, warning);
    } catch (error) {
      report('FAIL', name, errorMessage(error));
      process.exitCode = 1;
    }
  }
}

function report(verdict: string, name: string, text: string): void {
  print(`${verdict.padEnd(5)}${name.padEnd(9)}${text.replaceAll('\n', `\n${' '.repeat(14)}`)}`);
}

function requirePackage(settings: Settings, name: Package): void {
  if (programsFor(settings).includes(name)) throw new Error(installAdvice([name]));
}

const checkConfig: Check = async (settings, logger, flags) => {
  const names = (all: { name: string }[]): string => all.map(({ name }) => name).join(', ');
  const keys = names(settings.keys) || 'admin, kept in the data folder';
  const agents = names(watchSettings(flags, logger).agents());
  const { warnings } = openRules(toRulesOptions(settings)).current();
  return {
    found: `keys: ${keys}; agents: ${agents}`,
    warnings: settings.warnings.concat(warnings),
  };
};

const checkData: Check = async ({ data, min_free_mb }) => {
  prepareDataFolder(data);
  if (measureSpace(data, min_free_mb).room >= 0) return { found: data };
  throw new Error(
    `${data} has under ${min_free_mb} MB free. Free some space, or lower ERRAND_MIN_FREE_MB.`,
  );
};

const checkRedis: Check = async (settings, logger) => {
  requirePackage(settings, 'redis');
  const scratch = await mkdtemp(join(tmpdir(), 'errand-doctor-'));
  onCleanup(() => removeTree(scratch));
  const store = openConfiguredStore(settings, {
    redisUrl: settings.redis_url ?? (await startLocalRedis(scratch, logger)),
    patient: false,
    sweeps: false,
    logger,
    metrics: createMetrics(logger),
  });
  await store.connected(REDIS_MS);
  await store.checkReady().catch((error: unknown) => {
    throw new Error(
      `${errorMessage(error)}\nCheck ERRAND_REDIS_URL, or leave it out for errand serve to start its own.`,
    );
  });
  // With nothing to write, this only shows that the replicas confirm.
  await store
    .durably(() => Promise.resolve())
    .catch(() => {
      throw new Error(
        `Too few of Redis's replicas confirm writes (ERRAND_REDIS_REPLICAS is ${settings.redis_replicas}).\nCheck the replicas with INFO replication, or lower the setting.`,
      );
    });
  return {
    found: settings.redis_url ? 'answers' : "errand's own starts",
    warnings: [...(await durabilityWarnings(store)), ...(await memoryWarnings(store))],
  };
};

const checkSandbox: Check = async (settings) => {
  requirePackage(settings, 'bubblewrap');
  const sandbox = closeOnCleanup(await openWorkerSandbox(settings));
  // A program can be on this process's PATH and still be out of the sandbox's sight.
  const askVersion = async (command: string): Promise<string | undefined> => {
    const { exitCode, output } = await sandbox.run({ command, workspace: '/usr', seconds: 20 });
    return exitCode === 0 ? output : undefined;
  };
  const versions = {
    ripgrep: await askVersion('rg --version'),
    git: await askVersion('git --version'),
    ...(sandbox.confined && { socat: await askVersion('socat -V') }),
  };
  const missing = Object.entries(versions).flatMap(([name, version]) => (version ? [] : name));
  if (missing.length > 0) throw new Error(`${describeLack(missing)}\n${installAdvice(missing)}`);
  const git = /\d+\.\d+/.exec(versions.git ?? '')?.[0] ?? '';
  const isBefore = (least: string): boolean =>
    git.localeCompare(least, 'en', { numeric: true }) < 0;
  if (isBefore('2.36')) throw new Error(`errand needs git 2.36 or later, and this is ${git}.`);
  return {
    found: `ran ${Object.keys(versions).join(', ')}`,
    warnings: [
      ...(sandbox.confined ? [] : [NO_SANDBOX]),
      ...(isBefore('2.38') ? [`repo.sync needs git 2.38 or later, and this is ${git}.`] : []),
    ],
  };
};

const checkServers: Check = async (settings) => {
  const sandbox = closeOnCleanup(await openWorkerSandbox(settings));
  const root = await mkdtemp(join(workspacesFolder(settings.data), '.doctor-'));
  onCleanup(() => removeTree(root));
  const workspace = { root, staging: root, owner: sandbox.owner };
  await prepareWorkspace(workspace);
  const { mcp, configFolder: folder } = settings;
  const checks = await checkMcp(mcp, { sandbox, folder }, { workspace });
  const lines = checks.map((check) =>
    check.ok
      ? `${check.server}: ${check.tools} tools`
      : `${check.server}: ${check.cause}\n${check.remedy}`,
  );
  const found = lines.join('\n');
  if (checks.some(({ ok }) => !ok)) throw new Error(found);
  return { found, warnings: checks.flatMap((check) => (check.ok ? check.warnings : [])) };
};

const PROBE: Omit<ModelRequest, 'model'> = {
  instructions: 'Use the tools that you are given.',
  messages: [{ role: 'user', content: 'Run the command `echo ok` with the tool sh.' }],
  tools: [
    {
      name: 'sh',
      description: 'Run a shell command.',
      parameters: { type: 'object', properties: { cmd: { type: 'string' } }, required: ['cmd'] },
    },
  ],
};

const checkModel: Check = async (settings, logger, flags) => {
  if (!hasModelAtHand(settings)) {
    throw new Error(
      `No model is set up. errand serve will try to fetch a local one.\n${MODEL_REMEDY}`,
    );
  }
  const local = await ensureModel(settings, logger);
  const config = watchSettings({ ...flags, ...local }, logger);
  const models = openModels(config);
  onCleanup(() => models().close());
  const signal = AbortSignal.timeout(MODEL_SECONDS * 1000);
  const ignore = (): void => undefined;
  const ask = async (): Promise<[string, number]> => {
    const request = { prompt: '`ls`', explicitModel: config.agent('default')?.model, history: [] };
    const { model } = await openRouter(config, models, ignore)(request, signal);
    const listener = { onText: ignore, onReasoning: ignore, onRetry: ignore };
    const reply = await models().reply({ ...PROBE, model }, listener, signal);
    return [model, reply.calls.length];
  };
  const [model, calls] = await ask().catch((error: unknown) => {
    const why = signal.aborted
      ? `The model gave no reply in ${MODEL_SECONDS} s.`
      : errorMessage(error);
    throw new Error(
      `${why}\nCheck ERRAND_MODEL_URL (it ends in /v1), ERRAND_MODEL_API, ERRAND_MODEL and ERRAND_MODEL_KEY.`,
    );
  });
  if (calls > 0) return { found: `${model} made a tool call` };
  throw new Error(
    `${model} answered, but made no tool call.\nChoose a model that is trained for tools, and turn them on in its server (llama.cpp: --jinja; vLLM: --enable-auto-tool-choice).`,
  );
};
