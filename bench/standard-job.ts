import { inOrder, type Script } from '../test/support/scripted-model.js';

const CONTENT = 'The quick brown fox jumps over the lazy dog.\n';
const ANSWER = Array.from({ length: 50 }, (_, index) => `word${index}`).join(' ');

export const PROMPT = 'Write note.txt, count its bytes, read it back and report.';

/** Four model calls. The answer comes only if the tools' results are right. */
export const standardJob: Script = inOrder(
  {
    calls: [{ id: 'write', name: 'write_file', arguments: { path: 'note.txt', content: CONTENT } }],
  },
  { calls: [{ id: 'count', name: 'sh', arguments: { cmd: 'wc -c note.txt' } }] },
  { calls: [{ id: 'read', name: 'read_file', arguments: { path: 'note.txt' } }] },
  ({ messages }) => {
    const [, count, read] = messages.filter((message) => message.role === 'tool');
    const isRight =
      count?.content.startsWith(`${CONTENT.length} `) && read?.content.includes(CONTENT.trim());
    return { text: isRight ? ANSWER : `Wrong results: ${count?.content}, ${read?.content}` };
  },
);

export function checkAnswer(answer: string | null | undefined): void {
  if (answer !== ANSWER) throw new Error(`The job went wrong: ${answer}`);
}
