import { errorMessage } from '#base';
import { explainRouting, initRouting, TEXTS } from '#routing';
import { toProfileSettings, toRulesOptions } from '#runtime';
import type { CsagentFlags } from '../../program.js';
import { readLocalSettings } from '../../settings.js';
import { fail, print } from '../../terminal/output.js';
import { toSettingFlags } from './options.js';

/** `--init-routing` and `--explain-routing`. */
export function runRouting(flags: CsagentFlags): void {
  const settings = readLocalSettings(toSettingFlags(flags));
  const rules = toRulesOptions(settings);
  if (flags.initRouting) return writeRules(rules);
  const message = typeof flags.explainRouting === 'string' ? flags.explainRouting : '';
  if (!message.trim()) return fail(2, TEXTS[rules.language].explain.usage);
  const defaultModel = settings.model ?? settings.code_model ?? "(the server's only model)";
  const profiles = { ...toProfileSettings(settings), defaultModel, enabled: settings.routing };
  for (const line of explainRouting({ ...rules, ...profiles, message })) print(line);
}

function writeRules({ folder, language }: ReturnType<typeof toRulesOptions>): void {
  try {
    for (const line of initRouting({ folder, language, cwd: process.cwd() })) print(line);
  } catch (error) {
    fail(1, TEXTS[language].init.cannotWrite(errorMessage(error)));
  }
}
