export { type AcpConnection, type AcpHost, connectAcp } from './agent.js';
export type { AcpSession, FileChange } from './turn.js';
