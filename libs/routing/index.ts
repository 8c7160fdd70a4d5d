export { type ExplainOptions, explainRouting } from './explain.js';
export { type CurrentRules, openRules, type RulesOptions, type RulesSource } from './folder.js';
export { type InitOptions, initRouting } from './init.js';
export {
  checkAgainstList,
  type Choice,
  type ListedModel,
  type Profiles,
  type ProfileSettings,
  resolveProfiles,
} from './profiles.js';
export { route, type RouteInput } from './route.js';
export { BUILT_IN_RULES, type Rules } from './rules.js';
export { detectLanguage, type Language, TEXTS } from './texts.js';
