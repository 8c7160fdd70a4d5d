export type { McpLease } from './lease.js';
export { isMcpTool, mcpApprovals, prefixOf } from './names.js';
export { checkMcp, type McpCheck, type McpPool, openMcp } from './pool.js';
export type { McpJob, McpOptions, McpServer, McpServers } from './types.js';
