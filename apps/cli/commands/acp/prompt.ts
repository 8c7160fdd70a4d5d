import { type ContentBlock, RequestError } from '@agentclientprotocol/sdk';
import type { TurnRequest } from '../../standalone/conversation.js';

/** One text with the attached files in it, and the images beside it. */
export function requestOf(blocks: ContentBlock[]): TurnRequest {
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
