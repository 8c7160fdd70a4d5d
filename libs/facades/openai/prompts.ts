// All that this facade writes for the model.
import { shorten } from '#base';
import type { HistoryTurn } from '#protocol';
import type { Ask } from './ask.js';

const MAX_ARGUMENT_CHARS = 2000;

export const CANNOT_ASK =
  'Nobody can approve this call, because this chat has no way to ask for it.';

export const SEE_IMAGES = 'See the attached images.';

export function attachedFiles(paths: string[]): string {
  return `Attached, and saved in the workspace: ${paths.join(', ')}`;
}

export function toolResult(
  call: { name: string; arguments: string } | undefined,
  output: string,
): string {
  const which = call
    ? `The call of ${call.name} with ${shorten(call.arguments, MAX_ARGUMENT_CHARS)}`
    : 'A call of a tool';
  return `${which} gave this result:\n${output}`;
}

/** For a session that exists, which cannot be given a history. */
export function promptAfterTurns(turns: HistoryTurn[], prompt: string): string {
  if (turns.length === 0) return prompt;
  const lines = turns.map(({ role, text }) => `${role}: ${text}`);
  return ['Earlier in this conversation:', ...lines, 'The request now:', prompt].join('\n\n');
}

export function demandTool({ toolChoice, tools }: Ask): string {
  if (typeof toolChoice === 'object') return `Call ${toolChoice.name} before you answer.`;
  if (toolChoice !== 'required' || tools.length === 0) return '';
  return `Call one of these tools before you answer: ${tools.map(({ name }) => name).join(', ')}.`;
}
