export { type AcpHost, connectAcp } from './agent.js';
