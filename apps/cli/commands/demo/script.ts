import { inOrder, type Script } from '#scripted-model';

export const DEMO_PROMPT =
  'Write a haiku about queues to haiku.txt. Then run `wc -w haiku.txt` and tell me how many words it has.';

const HAIKU = 'Jobs wait in a line\neach one finds a worker free\nnot one is let fall\n';

/** Stands in for a model on the demo's own prompt. The tools that it calls are real. */
export const demoScript: Script = inOrder(
  { calls: [{ name: 'write_file', arguments: { path: 'haiku.txt', content: HAIKU } }] },
  { calls: [{ name: 'sh', arguments: { cmd: 'wc -w haiku.txt' } }] },
  ({ messages }) => ({
    text: `(Scripted answer.) I wrote the haiku, and wc says: ${messages.at(-1)?.content?.trim()}`,
  }),
);
