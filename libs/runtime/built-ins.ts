import type { Tool } from '#agent';
import { type Agent, usesAlbert } from '#config';
import { entryOf, transcribe } from '#models';
import { createBuiltIns, folderTools, type Shell, skillTools, type Transcribe } from '#tools';
import { listModels } from './models.js';
import type { Services } from './services.js';

const ALBERT_TRANSCRIBER = 'openai/whisper-large-v3';

export interface BuiltIns {
  core: Tool[];
  onDemand: Tool[];
  /** The operator's folder tools and skills. */
  own: Tool[];
}

export function builtInTools(services: Services, agent: Agent, plain: Shell): BuiltIns {
  const { config, models, sandbox, warnOnce } = services;
  const settings = config.settings();
  const skills = skillTools(settings.skills_dir, sandbox);
  const shell: Shell = {
    ...plain,
    run: (command) =>
      plain.run({ ...command, mounts: [...(command.mounts ?? []), ...skills.mounts] }),
  };
  const { workspace, run, commandSeconds } = shell;
  const { core, onDemand } = createBuiltIns({
    ...shell,
    confined: sandbox.confined,
    network: { allow: agent.network },
    searchUrl: settings.search_url,
    listModels: (signal) => listModels(settings, models(), signal),
    transcribe: findTranscriber(services),
  });
  const host = { workspace, run, pathInside: sandbox.pathInside, seconds: commandSeconds };
  const folder = folderTools(settings.tools_dir, host);
  for (const warning of [...folder.warnings, ...skills.warnings]) warnOnce(warning);
  return { core, onDemand, own: [...skills.tools, ...folder.tools] };
}

function findTranscriber({ config }: Services): Transcribe | undefined {
  const settings = config.settings();
  const name = settings.transcribe_model ?? (usesAlbert(settings) ? ALBERT_TRANSCRIBER : undefined);
  if (name === undefined) return undefined;
  const { provider, id } = entryOf(settings, name);
  const server = settings.providers[provider];
  return server && ((audio, signal) => transcribe({ ...server, model: id }, audio, signal));
}
