import type { Settings } from '#config';
import type { NewJob } from '#protocol';
import type { CsagentFlags } from '../../program.js';
import { type Flags, readLocalSettings } from '../../settings.js';
import { warn } from '../../terminal/output.js';

/** CSAgent's flags, and the settings that they make together with variables and the config file. */
export interface CsagentOptions extends CsagentFlags {
  settingFlags: Flags;
  settings: Settings;
  jobFields: Pick<NewJob, 'model' | 'dry_run'>;
}

export function toSettingFlags(flags: CsagentFlags): Flags {
  return {
    config: flags.config,
    host: flags.host,
    port: parseNumber('--port', flags.port, 0, 65_535)?.toString(),
    model_url: flags.endpoint ?? flags.modelUrl,
    model: flags.model,
    code_model: flags.codeModel,
    chat_model: flags.chatModel,
    vision_model: flags.visionModel,
    routing: flags.route ? undefined : 'off',
    rules: flags.rules,
    lang: flags.lang,
    sandbox: flags.sandbox,
  };
}

export function readOptions(flags: CsagentFlags): CsagentOptions {
  const settingFlags = toSettingFlags(flags);
  const settings = readLocalSettings(settingFlags);
  for (const warning of settings.warnings) warn(warning);
  if (!flags.propmem || flags.prop !== undefined) warn('--no-propmem and --prop have no effect.');
  const jobFields = { model: flags.model || undefined, dry_run: flags.dryRun ?? false };
  return { ...flags, settingFlags, settings, jobFields };
}

/** A bad number only gives a warning, as in CSAgent, because scripts may count on that. */
export function parseNumber(
  flag: string,
  text: string | undefined,
  min: number,
  max: number,
): number | undefined {
  if (text === undefined) return undefined;
  const value = /^\s*\d+\s*$/.test(text) ? Number(text) : NaN;
  if (value >= min && value <= max) return value;
  warn(`${flag} must be a whole number from ${min} to ${max}. The default is used.`);
  return undefined;
}
