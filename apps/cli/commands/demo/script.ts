// What the scripted model of `errand demo --ui` says. The tools that it calls are real.
import type { Script, Turn } from '#scripted-model';
import { EXAMPLES, fence } from './examples.js';

const SUMMARY = { decisions: ['This summary is scripted. A real model would take notes here.'] };

/** How the messages start that errand itself sends in the user's place. */
const FROM_ERRAND = /^(The check failed|\[You have|\[This is your last)/;

const ABOUT = `I am a **scripted** model, so I cannot understand you. All else here is real.

- Start a message with \`$\`, such as \`$ ls -la\`, and I will run it in this conversation's workspace.
- For a real model, set \`ERRAND_MODEL_URL\` and start the demo again.`;

export const playDemo: Script = async (request, stream) => {
  const turn = await chooseTurn(request, stream);
  const count = (value: unknown): number => Math.ceil(JSON.stringify(value).length / 4);
  return turn && { ...turn, tokens: { input: count(request.messages), output: count(turn) } };
};

const chooseTurn: Script = (request, stream) => {
  const { messages } = request;
  const asked = messages.findLastIndex(
    ({ role, content }) => role === 'user' && !FROM_ERRAND.test(content ?? ''),
  );
  const prompt = messages[asked]?.content ?? '';
  if (prompt.startsWith('Notes so far:')) return { text: JSON.stringify(SUMMARY) };
  const replies = messages.slice(asked).filter(({ role }) => role === 'assistant').length;
  const example = EXAMPLES.find((one) => prompt.includes(one.prompt));
  if (!example) return improvise(prompt, replies > 0 ? messages.at(-1)?.content : undefined);
  const turn = example.turns[Math.min(replies, example.turns.length - 1)];
  return typeof turn === 'function' ? turn(request, stream) : turn;
};

function improvise(text: string, result: string | null | undefined): Turn {
  if (result !== undefined) return { text: `The command gave:\n\n${fence(result)}` };
  const cmd = /^\$ *(\S.*)/m.exec(text)?.[1];
  if (cmd) return { calls: [{ name: 'sh', arguments: { cmd } }] };
  return { text: ABOUT };
}
