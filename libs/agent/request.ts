import { buildView, holdsImage, joinConversation } from './context.js';
import type { Cut } from './entries.js';
import { requireStart } from './fold.js';
import type { ModelRequest } from './model.js';
import type { Run } from './run.js';

/** The job's next request, under its present cut or another. */
export function nextRequest(
  { history, log: { state } }: Pick<Run, 'history' | 'log'>,
  cut: Cut = state.cut,
): ModelRequest {
  const { model, vision, instructions, options, think } = requireStart(state);
  const messages = buildView(joinConversation(history, state), cut);
  const chosen = holdsImage(messages) ? vision : model;
  return { model: chosen, instructions, tools: state.tools, messages, options, think };
}
