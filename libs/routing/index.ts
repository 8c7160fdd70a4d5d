export { explainRouting, initRouting } from './commands.js';
export { openRules, type RulesOptions } from './folder.js';
export {
  checkAgainstList,
  type Choice,
  type ProfileSettings,
  resolveProfiles,
} from './profiles.js';
export { route } from './route.js';
export { detectLanguage, type Language, TEXTS } from './texts.js';
