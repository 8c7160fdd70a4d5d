import { createInterface } from 'node:readline';
import { Client } from 'errand/client';

const prompt = process.argv[2] ?? 'Ask me for my name and my town, then write me a haiku.';
const lines = createInterface({ input: process.stdin, terminal: false })[Symbol.asyncIterator]();

/** A model wrote the text, so it must not be able to drive the terminal. */
const show = (text) => console.log(text.replace(/[^\P{Cc}\n\t]/gu, ''));

const askPerson = {
  description: 'Ask the user a question that only they can answer, and wait for the answer.',
  parameters: {
    type: 'object',
    properties: { question: { type: 'string' } },
    required: ['question'],
  },
  async run({ question }) {
    if (typeof question !== 'string') throw new Error('question must be text.');
    show(`? ${question}`);
    const { done, value } = await lines.next();
    if (done) throw new Error('The user has left. Go on without an answer.');
    return value;
  },
};

const leaving = new AbortController();
process.once('SIGINT', () => leaving.abort(new Error('Cancelled.')));

try {
  const job = await new Client().jobs.run(
    { prompt },
    { tools: { ask_person: askPerson }, signal: leaving.signal },
  );
  show(job.output ?? job.error?.message ?? job.status);
  process.exitCode = job.status === 'completed' ? 0 : 1;
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  process.stdin.destroy();
}
