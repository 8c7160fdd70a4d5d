// ACP's content as a job's request, and a job's items as ACP's updates.
import {
  type ContentBlock,
  RequestError,
  type SessionUpdate,
  type ToolCall,
} from '@agentclientprotocol/sdk';
import { type Call, callTitle, hasResult, type Item, type NewJob } from '#protocol';

/** Makes one text with the attached files in it, and keeps the images apart. */
export function readPrompt(blocks: ContentBlock[]): NewJob {
  const texts: string[] = [];
  const images: string[] = [];
  const addImage = (base64: string): void => void images.push(`data:image/any;base64,${base64}`);
  for (const block of blocks) {
    if (block.type === 'text') texts.push(block.text);
    else if (block.type === 'image') addImage(block.data);
    else if (block.type === 'resource_link') texts.push(`[Attached: ${block.uri}]`);
    else if (block.type === 'audio') throw unsupported('audio');
    else if ('text' in block.resource) {
      texts.push(`[Attached: ${block.resource.uri}]\n${block.resource.text}\n[End of attachment]`);
    } else if (block.resource.mimeType?.startsWith('image/')) addImage(block.resource.blob);
    else throw unsupported('a binary file');
  }
  const prompt = texts.join('\n');
  return { prompt: images.length > 0 && !prompt.trim() ? '[Attached: an image]' : prompt, images };
}

function unsupported(what: string): RequestError {
  return RequestError.invalidParams(undefined, `a prompt takes text and images, not ${what}`);
}

export function describeCall(call: Call): ToolCall {
  return { toolCallId: call.id, title: callTitle(call), kind: call.kind, rawInput: call.arguments };
}

export function toUpdates(item: Item): SessionUpdate[] {
  switch (item.type) {
    case 'text':
      return [{ sessionUpdate: 'agent_message_chunk', content: toText(item.text) }];
    case 'reasoning':
      return [{ sessionUpdate: 'agent_thought_chunk', content: toText(item.text) }];
    case 'retraction': {
      if (item.characters === 0) return [];
      // ACP cannot take text back, so the next attempt gets a paragraph of its own.
      // errand/client reads the mark, and drops the broken text.
      const meta = { errand: { retract: item.characters } };
      return [{ sessionUpdate: 'agent_message_chunk', content: toText('\n\n'), _meta: meta }];
    }
    case 'call':
      return toCallUpdates(item.call, item.isNew);
    default:
      return [];
  }
}

function toCallUpdates(call: Call, isNew: boolean): SessionUpdate[] {
  const status = call.status === 'running' ? 'in_progress' : 'pending';
  const start: SessionUpdate = { sessionUpdate: 'tool_call', ...describeCall(call), status };
  const update = { sessionUpdate: 'tool_call_update', toolCallId: call.id } as const;
  if (!hasResult(call)) return [isNew ? start : { ...update, status }];
  const end: SessionUpdate = {
    ...update,
    status: call.status === 'ok' ? 'completed' : 'failed',
    content: [{ type: 'content', content: toText(call.output) }],
    rawOutput: { output: call.output },
  };
  return isNew ? [start, end] : [end];
}

function toText(text: string): ContentBlock {
  return { type: 'text', text };
}
