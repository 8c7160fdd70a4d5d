import { openRules, type RulesOptions } from './folder.js';
import { type ProfileSettings, resolveProfiles } from './profiles.js';
import { route } from './route.js';
import { TEXTS } from './texts.js';

export interface ExplainOptions extends RulesOptions, ProfileSettings {
  message: string;
  enabled: boolean;
}

/** The lines that tell how the first message of a conversation would be routed. */
export function explainRouting(options: ExplainOptions): string[] {
  const { message, enabled, language } = options;
  const labels = TEXTS[language].explain;
  const { rules, folder, warnings } = openRules(options).current();
  const profiles = resolveProfiles(options, rules);
  const firstTurn = { hasImage: false, previousTools: [] };
  const choice = route({ ...firstTurn, message, enabled, profiles, rules, language });
  return [
    labels.message + message,
    labels.rules + (folder ?? labels.builtIn),
    labels.model + choice.model,
    labels.profile + choice.profile,
    labels.reason + choice.reason,
    ...warnings.map((warning) => labels.warning + warning),
    ...(enabled ? [] : [labels.note + labels.routingOff]),
    labels.caveat,
  ].map((line) => line.replace(/[\r\n]+/g, ' '));
}
