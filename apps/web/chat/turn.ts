// A turn is one job of a conversation, as the blocks that the chat shows.
import {
  type Call,
  type ChildAction,
  type Item,
  type Job,
  type JobEvent,
  type SessionMessage,
  type ToolCall,
  totalTokens,
  Transcript,
  type Usage,
} from '#protocol';

/** Only the end of a running command's output is kept. Its result then replaces that. */
const LIVE_OUTPUT_CHARS = 20_000;

/** What a person sends. The images are data URLs. */
export interface Message {
  text: string;
  images: string[];
}

export interface ReplyBlock {
  type: 'reply';
  reasoning: string;
  text: string;
  isStreaming: boolean;
  model?: string;
  usage?: Usage;
}

export interface CallBlock {
  type: 'call';
  call: Call;
  liveOutput: string;
  /** The question about it that is open. */
  action?: ChildAction;
  decision?: { isAllowed: boolean; by: string };
}

/** A call of a job that is gone. The session knows its output, but not whether it went well. */
export interface RememberedCallBlock {
  type: 'remembered_call';
  call: ToolCall;
  output: string;
}

/** A message that was sent while the job ran. */
export interface MessageBlock {
  type: 'message';
  text: string;
  isDelivered: boolean;
}

export type NoticeBlock = Extract<Item, { type: 'warning' | 'escalation' | 'setup' | 'check' }>;
export type Block = ReplyBlock | CallBlock | RememberedCallBlock | MessageBlock | NoticeBlock;

/** What a job's events have said so far. */
export interface Progress {
  blocks: Block[];
  step?: { step: number; max: number };
  /** How full the model's window was after the latest reply. */
  context?: { used: number; window: number };
  /** The job as it ended. */
  ended?: Job;
}

export interface Turn {
  /** The job's id or, for messages that no job wrote, the first one's. */
  id: string;
  /** Undefined once the job has been removed. */
  job?: Job;
  /** What the session remembers of it, oldest first. Unlike events, these have its images. */
  messages: SessionMessage[];
  /** What its job was sent. These have its images until the session does. */
  sent?: Message[];
  /** Undefined until its events have been read. */
  progress?: Progress;
  /** What `progress` was made with, and goes on from. */
  fold?: ProgressFold;
}

export function isLive({ job, progress }: Turn): boolean {
  return job !== undefined && !progress?.ended;
}

export function readPrompt({ job, messages: [first], sent }: Turn): Message {
  const remembered = first?.role === 'user' ? first : undefined;
  const own = remembered ?? sent?.find(({ text }) => text === job?.prompt);
  return { text: job?.prompt ?? own?.text ?? '', images: own?.images ?? [] };
}

/** A turn whose job is gone has no reasoning and no counts, since the session keeps neither. */
export function listBlocks({ progress, messages }: Turn): Block[] {
  if (progress) return progress.blocks;
  const results = new Map(messages.map((message) => [message.call_id, message.text]));
  return messages.flatMap(({ role, text, tool_calls: calls = [] }, index): Block[] => {
    if (role === 'user') return index === 0 ? [] : [{ type: 'message', text, isDelivered: true }];
    if (role === 'tool') return [];
    const blocks = calls.map((call): Block => {
      const output = results.get(call.id) ?? '';
      return { type: 'remembered_call', call, output };
    });
    return [{ type: 'reply', reasoning: '', text, isStreaming: false }, ...blocks];
  });
}

export function findImages({ messages, sent = [] }: Turn, block: Block): string[] | undefined {
  if ('call' in block) return messages.find(({ call_id }) => call_id === block.call.id)?.images;
  if (block.type !== 'message') return undefined;
  return [...sent, ...messages].findLast(({ text }) => text === block.text)?.images;
}

/** Folds a job's events. A block that changes is replaced, so a view can skip those that did not. */
export class ProgressFold {
  lastEvent = 0;
  /** The latest call that has used a file. */
  lastTouch: Call | undefined;
  private readonly transcript = new Transcript();
  private readonly progress: Progress = { blocks: [] };

  get snapshot(): Progress {
    return { ...this.progress, blocks: [...this.progress.blocks] };
  }

  add(event: JobEvent): void {
    if (event.id <= this.lastEvent) return;
    this.lastEvent = event.id;
    for (const item of this.transcript.add(event)) this.apply(item);
  }

  private apply(item: Item): void {
    const { progress } = this;
    switch (item.type) {
      case 'step':
        progress.step = { step: item.step, max: item.max };
        break;
      case 'text':
      case 'reasoning':
        this.changeReply((reply) => ({ [item.type]: reply[item.type] + item.text }));
        break;
      case 'retraction':
        progress.blocks = progress.blocks.filter((block) => !isOpenReply(block));
        break;
      case 'reply': {
        const { text, model, usage, contextTokens: window } = item;
        this.changeReply(() => ({ text, model, usage, isStreaming: false }));
        if (window) progress.context = { used: totalTokens(usage), window };
        break;
      }
      case 'call':
        this.changeCall(item.call, { call: item.call });
        if (item.call.status === 'ok' && item.call.details.path) this.lastTouch = item.call;
        break;
      case 'output':
        this.change(
          (block): block is CallBlock => block.type === 'call' && block.call.id === item.callId,
          ({ liveOutput }) => ({ liveOutput: (liveOutput + item.text).slice(-LIVE_OUTPUT_CHARS) }),
        );
        break;
      case 'action':
        this.changeCall(item.call, { action: item.action });
        break;
      case 'decision':
        this.changeCall(item.call, { decision: { isAllowed: item.isAllowed, by: item.by } });
        break;
      case 'settled':
        // A child's call was here only to be answered. Its result is in the child's own events.
        progress.blocks = progress.blocks.flatMap((block) => {
          if (block.type !== 'call' || block.action?.id !== item.actionId) return block;
          return block.action.call_id === block.call.id ? { ...block, action: undefined } : [];
        });
        break;
      case 'message':
        progress.blocks.push({ type: 'message', text: item.text, isDelivered: false });
        break;
      case 'delivery': {
        const delivered = progress.blocks.filter(isWaitingMessage).slice(0, item.messages);
        const moved = new Set<Block>(delivered);
        progress.blocks = [
          ...progress.blocks.filter((block) => !moved.has(block)),
          ...delivered.map((block) => ({ ...block, isDelivered: true })),
        ];
        break;
      }
      case 'warning':
      case 'escalation':
      case 'setup':
      case 'check':
        progress.blocks.push(item);
        break;
      case 'end':
        progress.ended = item.job;
        progress.blocks = progress.blocks.map((block) => {
          if (isOpenReply(block)) return { ...block, isStreaming: false };
          return block.type === 'call' && block.action ? { ...block, action: undefined } : block;
        });
        break;
      default:
    }
  }

  private changeReply(changes: (reply: ReplyBlock) => Partial<ReplyBlock>): void {
    const empty: ReplyBlock = { type: 'reply', reasoning: '', text: '', isStreaming: true };
    this.change(isOpenReply, changes, empty);
  }

  private changeCall(call: Call, changes: Partial<CallBlock>): void {
    const isIt = (block: Block): block is CallBlock =>
      block.type === 'call' && block.call.id === call.id;
    this.change(isIt, () => changes, { type: 'call', call, liveOutput: '' });
  }

  /** Changes the last block that matches. If none does, it adds `first`, changed. */
  private change<T extends Block>(
    matches: (block: Block) => block is T,
    changes: (block: T) => Partial<T>,
    first?: T,
  ): void {
    const { blocks } = this.progress;
    const found = blocks.findLast(matches);
    if (found) blocks[blocks.lastIndexOf(found)] = { ...found, ...changes(found) };
    else if (first) blocks.push({ ...first, ...changes(first) });
  }
}

export function isOpenReply(block: Block): block is ReplyBlock {
  return block.type === 'reply' && block.isStreaming;
}

function isWaitingMessage(block: Block): block is MessageBlock {
  return block.type === 'message' && !block.isDelivered;
}
