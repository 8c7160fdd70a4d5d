import { RECALL_TOOL, type Tool } from '#agent';
import { type Agent, usesAlbert } from '#config';
import { entryOf, transcribe } from '#models';
import {
  coreTools,
  folderTools,
  moreTools,
  type Shell,
  skillTools,
  statusTools,
  type Transcribe,
  webTools,
} from '#tools';
import { FIND_TOOL } from './find-tools.js';
import { listModels } from './models.js';
import type { Services } from './services.js';

const ALBERT_TRANSCRIBER = 'openai/whisper-large-v3';

/** The built-in tools that only some jobs have. */
const OCCASIONAL = [
  RECALL_TOOL,
  FIND_TOOL,
  'skill',
  'http_request',
  'fetch_url',
  'web_search',
  'transcribe_audio',
  'delegate',
  'submit_result',
];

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
  const core = coreTools(shell);
  const onDemand = [
    ...moreTools({
      ...shell,
      listModels: (signal) => listModels(settings, models(), signal),
      transcribe: transcriberOf(services),
    }),
    ...webTools({ network: { allow: agent.network }, searchUrl: settings.search_url }),
    ...statusTools({ tools: core, confined: sandbox.confined, commandSeconds }),
  ];
  const reserved = [...OCCASIONAL, ...[...core, ...onDemand].map(({ name }) => name)];
  const host = { workspace, run, pathInside: sandbox.pathInside, seconds: commandSeconds };
  const folder = folderTools(settings.tools_dir, { ...host, reserved });
  for (const warning of [...folder.warnings, ...skills.warnings]) warnOnce(warning);
  return { core, onDemand, own: [...skills.tools, ...folder.tools] };
}

function transcriberOf({ config }: Services): Transcribe | undefined {
  const settings = config.settings();
  const name = settings.transcribe_model ?? (usesAlbert(settings) ? ALBERT_TRANSCRIBER : undefined);
  if (name === undefined) return undefined;
  const { provider, id } = entryOf(settings, name);
  const server = settings.providers[provider];
  return server && ((audio, signal) => transcribe({ ...server, model: id }, audio, signal));
}
