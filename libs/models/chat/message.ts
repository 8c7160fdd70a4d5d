import type { Message } from '#agent';

export type Part = { cache_control?: { type: 'ephemeral' } } & (
  | { type: 'text'; text: string }
  | { type: 'image_url'; image_url: { url: string } }
);

export type WireMessage = Message | { role: 'system' | 'user' | 'tool'; content: string | Part[] };
