import { isQuoted } from './quoting.js';

export const THINKING_TAGS = [
  { open: '<think>', close: '</think>' },
  { open: '[THINK]', close: '[/THINK]' },
];

/**
 * Parts a reply from the reasoning that opens it. Some templates put the opening tag in the prompt,
 * so a closing tag alone counts too, unless the server has already sent reasoning apart.
 */
export function splitThinking(
  content: string,
  sentApart: boolean,
): { thought: string; answer: string } {
  const start = content.trimStart();
  const opened = THINKING_TAGS.find(({ open }) => start.startsWith(open));
  if (opened) {
    const [thought = '', ...rest] = start.slice(opened.open.length).split(opened.close);
    return { thought, answer: rest.join(opened.close).trimStart() };
  }
  for (const { open, close } of sentApart ? [] : THINKING_TAGS) {
    const at = content.indexOf(close);
    const thought = content.slice(0, at);
    const inCall =
      thought.split(/<tool(?:_call)?>/).length > thought.split(/<\/tool(?:_call)?>/).length;
    if (at < 0 || inCall || thought.includes(open) || isQuoted(thought)) continue;
    return { thought, answer: content.slice(at + close.length).trimStart() };
  }
  return { thought: '', answer: content };
}
