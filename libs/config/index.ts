export { addKeyToConfig } from './add-key.js';
export { type Agent, readForeignAgentFile } from './agent-file.js';
export { readChannelLogin, writeChannelLogin } from './channel-logins.js';
export { type ChannelSettings, ChannelsSection } from './channels.js';
export {
  DEFAULT_MODEL_SETTINGS,
  type ModelSettings,
  type ProviderSettings,
} from './config-file.js';
export { ConfigError, readTextFile, readYamlFile } from './files.js';
export {
  adminKeyFile,
  type ApiKey,
  hashSecret,
  ensureAdminKey,
  mergeKeys,
  newSecret,
  toStoredKey,
} from './keys.js';
export { type LiveConfig, watchConfig } from './live.js';
export * from './load.js';
export { McpServers } from './mcp.js';
export { parseSentinelUrl, type SentinelUrl } from './redis-url.js';
export { type ModelApi, ModelUrl } from './scalars.js';
export { seal, Sealed, unseal, writeSecret } from './secrets.js';
