import { messageOf } from '#base';
import { explainRouting, initRouting, TEXTS } from '#routing';
import { profileSettingsOf, rulesOptionsOf } from '#runtime';
import type { CsagentFlags } from '../program.js';
import { type Flags, readLocalSettings } from '../settings.js';
import { note, print } from '../terminal/output.js';
import { toSettingFlags } from './csagent/options.js';

/** `--init-routing` and `--explain-routing`. Gives the exit code. */
export function runRouting(given: CsagentFlags): number {
  const flags = toSettingFlags(given);
  const message = typeof given.explainRouting === 'string' ? given.explainRouting : '';
  return given.initRouting ? runInitRouting(flags) : runExplainRouting(flags, message);
}

function runExplainRouting(flags: Flags, message: string): number {
  const settings = readLocalSettings(flags);
  const rules = rulesOptionsOf(settings);
  if (!message.trim()) {
    note(TEXTS[rules.language].explain.usage);
    return 2;
  }
  const defaultModel = settings.model ?? settings.code_model ?? "(the server's only model)";
  const options = {
    ...rules,
    ...profileSettingsOf(settings),
    defaultModel,
    enabled: settings.routing,
  };
  for (const line of explainRouting({ ...options, message })) print(line);
  return 0;
}

function runInitRouting(flags: Flags): number {
  const { folder, language } = rulesOptionsOf(readLocalSettings(flags));
  try {
    for (const line of initRouting({ folder, language, cwd: process.cwd() })) print(line);
    return 0;
  } catch (error) {
    note(TEXTS[language].init.cannotWrite(messageOf(error)));
    return 1;
  }
}
