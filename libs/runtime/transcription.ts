// Transcribes a recording outside any job, with what `transcribe_audio` has inside one.
import { approvalUnder } from '#agent';
import { type Agent, type LiveConfig, type Settings, usesAlbert } from '#config';
import { resolveModel, transcribe } from '#models';
import { Refusal } from '#protocol';
import type { Sandbox } from '#sandbox';
import { countParts, PART_SECONDS, splitRecording, type Transcribe } from '#tools';
import type { DiskGuard } from '#workspace';
import { buildPolicy, mayUse, usableAgents } from './permissions.js';

const TOOL = 'transcribe_audio';
const ALBERT_TRANSCRIBER = 'openai/whisper-large-v3';
const COMMAND_SECONDS = 120;
/** This is 24 hours. A small file can hold far more, and each part is paid for. */
const MAX_PARTS = 144;

export function findTranscriber(settings: Settings): Transcribe | undefined {
  const name = settings.transcribe_model ?? (usesAlbert(settings) ? ALBERT_TRANSCRIBER : undefined);
  if (name === undefined) return undefined;
  const { provider, id } = resolveModel(settings, name);
  const server = settings.providers[provider];
  return server && ((audio, signal) => transcribe({ ...server, model: id }, audio, signal));
}

/** A key may have a recording transcribed if a job of its own could, with nobody else's approval. */
export function requireTranscriptionRight(config: LiveConfig, key: { agents?: string[] }): void {
  function allows(agent: Agent): boolean {
    const rule = approvalUnder(buildPolicy(config.settings(), agent, {}), TOOL);
    const isPermitted = rule === 'allow' || (rule === 'ask' && !agent.approvers);
    return isPermitted && mayUse(agent.tools ?? ['*'], { ancestors: [] }, TOOL);
  }
  if (!usableAgents(config, key).some(allows))
    throw new Refusal('forbidden', `None of this key's agents may use ${TOOL}.`);
}

interface Transcription {
  folders: { workspace: string; staging: string };
  path: string;
  language?: string;
  /** The text of each part that an earlier attempt has finished. */
  heard?: string[];
  /** Called before each part, with the texts of those before it. */
  onPart: (heard: string[], total: number) => Promise<void> | void;
  signal: AbortSignal;
}

export function transcribeRecording(
  { config, sandbox, disk }: { config: LiveConfig; sandbox: Sandbox; disk: DiskGuard },
  { folders, path, language, heard: earlier = [], onPart, signal }: Transcription,
): Promise<string> {
  return disk.watch('command', signal, async (watched) => {
    const hear = findTranscriber(config.settings());
    if (!hear) throw new Error('No model is set to transcribe. Set ERRAND_TRANSCRIBE_MODEL.');
    const context = {
      workspace: { root: folders.workspace, staging: folders.staging, owner: sandbox.owner },
      run: sandbox.run,
      commandSeconds: COMMAND_SECONDS,
      signal: watched,
    };
    const total = await countParts(context, path);
    const heard = [...earlier];
    for await (const part of splitRecording(context, path, heard.length * PART_SECONDS)) {
      const known = Math.max(total, heard.length + 1);
      if (known > MAX_PARTS) throw new Error('The recording is longer than 24 hours.');
      await onPart(heard, known);
      heard.push((await hear({ ...part, language }, watched)).trim());
    }
    return heard.filter(Boolean).join(' ');
  });
}
