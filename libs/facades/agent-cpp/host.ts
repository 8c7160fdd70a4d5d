import type { ChannelStatus } from '#protocol';
import type { Door } from '../door/index.js';

type Choice = 'session' | 'provider';

/** What agent.cpp keeps for its whole process, and a server keeps for each key. */
export interface Choices {
  read(): Promise<Partial<Record<Choice, string>>>;
  write(choice: Choice, value: string): Promise<void>;
  /** Gives false if there is a value already. */
  writeFirst(choice: Choice, value: string): Promise<boolean>;
  erase(choice: Choice): Promise<void>;
}

interface Channel extends Pick<ChannelStatus, 'name' | 'type' | 'state'> {
  model?: string;
  think?: boolean;
}

/** What a server hands to a route, for one request. */
export interface AgentCppHost extends Door {
  choices: Choices;
  /** The channels that run under the caller's key. */
  channels: () => Promise<Channel[]>;
  /** The model of an agent that names none, if one is configured. */
  defaultModel: string | undefined;
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}
