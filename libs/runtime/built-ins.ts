import type { Tool } from '#agent';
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
import { listModels } from './models.js';
import type { Services } from './services.js';

const ALBERT_TRANSCRIBER = 'openai/whisper-large-v3';

/** Of every built-in tool, whether or not a job has it, so that no other tool takes one. */
const NAMES =
  `read_file write_file edit_file list_dir search_files sh recall find_tools skill delegate
  submit_result tree copy_file move_file delete_file zip unzip read_json parse_output list_models read_msg
  save_attachment transcribe_audio git_status git_branch git_diff git_log git_commit http_request fetch_url
  web_search system_status time tools_status random`.split(/\s+/);

export function isBuiltIn(name: string): boolean {
  return NAMES.includes(name) || name.startsWith('mcp_');
}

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
  const host = { workspace, run, pathInside: sandbox.pathInside, seconds: commandSeconds };
  const folder = folderTools(settings.tools_dir, { ...host, reserved: NAMES });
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
