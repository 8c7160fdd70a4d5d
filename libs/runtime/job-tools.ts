import { isAbsolute, relative, sep } from 'node:path';
import {
  failedResult,
  type Log,
  RESULT_ACCEPTED,
  RESULT_TOOL,
  type Tool,
  type ToolResult,
} from '#agent';
import { parseJson } from '#base';
import { asParameters, portableSchema, validate } from '#models/schema';
import type { JobInput, JsonObject } from '#protocol';
import type { Network } from '#sandbox';
import {
  createBuiltIns,
  folderTools,
  guessSubject,
  type JobShell,
  type Shell,
  skillTools,
} from '#tools';
import type { Environment } from './environment.js';
import { listModels } from './models.js';
import { RESULT } from './prompts.js';
import type { Services } from './services.js';
import { maxCommandSeconds, openJobShell } from './shell.js';
import { findTranscriber } from './transcription.js';

interface Job {
  input: JobInput;
  log: Log;
  network: Network;
  memoryPath: string;
}

/** The tools that this installation has: errand's own, and the operator's folder tools and skills. */
export function createInstalledTools(
  services: Pick<Services, 'config' | 'models' | 'sandbox' | 'warnOnce'>,
  environment: Environment,
  { input, log, network, memoryPath }: Job,
): Record<'core' | 'onDemand' | 'operator', Tool[]> & { jobShell: JobShell } {
  const { shell } = environment;
  const { config, models, sandbox, warnOnce } = services;
  const settings = config.settings();
  const skills = skillTools(settings.skills_dir, sandbox);
  const run: Shell['run'] = (command) =>
    shell.run({ ...command, mounts: [...(command.mounts ?? []), ...skills.mounts] });
  const { workspace } = shell;
  const seconds = maxCommandSeconds(input);
  const { confined, pathInside } = sandbox;
  const jobShell = openJobShell(environment, { log, confined, mounts: skills.mounts });
  const builtIns = createBuiltIns({
    ...shell,
    key: network.key,
    run,
    jobShell,
    maxCommandSeconds: seconds,
    vetCommand: sandbox.vetCommand,
    open: sandbox.open,
    confined,
    network,
    memoryFolder: findInWorkspace(workspace.root, memoryPath),
    searchUrl: settings.search_url,
    listModels: (signal) => listModels(settings, models(), signal),
    transcribe: findTranscriber(settings),
  });
  const folder = folderTools(settings.tools_dir, { workspace, run, pathInside, seconds });
  for (const warning of [...folder.warnings, ...skills.warnings]) warnOnce(warning);
  return { ...builtIns, jobShell, operator: [...skills.tools, ...folder.tools] };
}

function findInWorkspace(root: string, path: string): string | undefined {
  const below = relative(root, path);
  const names = below.split(sep);
  // A path on another drive of Windows stays absolute.
  return below && names[0] !== '..' && !isAbsolute(below) ? names.join('/') : undefined;
}

/** The tools that a request brings: the caller's own, and the one that takes its result. */
export function createRequestedTools(
  { caller_tools, result_schema }: JobInput,
  key: string,
): Tool[] {
  return [
    ...caller_tools.map(({ name, description, parameters }): Tool => ({
      name,
      description,
      parameters: portableSchema(parameters),
      subject: guessSubject,
      readOnly: false,
      remote: 'caller',
      run: () => Promise.reject(new Error(`only the caller can run ${name}.`)),
    })),
    ...(result_schema ? [resultTool(result_schema, key)] : []),
  ];
}

function resultTool(schema: JsonObject, key: string): Tool {
  const accepted: ToolResult = { status: 'ok', output: RESULT_ACCEPTED };
  return {
    name: RESULT_TOOL,
    description: RESULT.description,
    parameters: asParameters(schema),
    readOnly: true,
    async run(input, { signal }) {
      const findMiss = (value: unknown): Promise<string | undefined> =>
        validate(schema, value, { key, signal });
      // Models also quote the result once too often, or leave out the wrapper.
      const given = 'result' in input ? input.result : input;
      const miss = await findMiss(given);
      if (miss === undefined) return { ...accepted, submitted: { value: given } };
      const unquoted = typeof given === 'string' ? parseJson(given) : undefined;
      if (unquoted !== undefined && (await findMiss(unquoted)) === undefined)
        return { ...accepted, submitted: { value: unquoted } };
      return { ...failedResult('error', 'bad_arguments', RESULT.invalid(miss)), miss };
    },
  };
}
