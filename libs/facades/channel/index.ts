export { runChannel } from './channel.js';
export type { ChannelErrand, ChannelHost } from './host.js';
export type { Lease } from './journal.js';
export { PROMPTS } from './texts.js';
export * from './transport.js';
