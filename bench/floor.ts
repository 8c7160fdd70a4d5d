import { execFile } from 'node:child_process';
import { mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { z } from 'zod';
import { checkAnswer, PROMPT } from './standard-job.js';

const CallPiece = z.object({
  id: z.string().optional(),
  function: z.object({ name: z.string().optional(), arguments: z.string() }),
});
const Delta = z.object({
  content: z.string().optional(),
  tool_calls: z.array(CallPiece).optional(),
});
const Chunk = z.object({ choices: z.array(z.object({ delta: Delta })) });
const Arguments = z.record(z.string(), z.string());

/** The standard job as a bare loop: no server, queue, sandbox or storage. */
export async function runFloorJob(modelUrl: string, parent: string): Promise<void> {
  const folder = await mkdtemp(join(parent, 'job-'));
  const messages: object[] = [{ role: 'user', content: PROMPT }];
  for (;;) {
    const deltas = await ask(modelUrl, messages);
    const pieces = deltas.flatMap((delta) => delta.tool_calls ?? []);
    const [first] = pieces;
    if (!first) return checkAnswer(deltas.map((delta) => delta.content ?? '').join(''));
    const call = {
      name: first.function.name,
      arguments: pieces.map((piece) => piece.function.arguments).join(''),
    };
    messages.push(
      {
        role: 'assistant',
        content: null,
        tool_calls: [{ id: first.id, type: 'function', function: call }],
      },
      {
        role: 'tool',
        tool_call_id: first.id,
        content: await runTool(call.name, call.arguments, folder),
      },
    );
  }
}

async function ask(modelUrl: string, messages: object[]): Promise<z.infer<typeof Delta>[]> {
  const response = await fetch(`${modelUrl}/chat/completions`, {
    method: 'POST',
    body: JSON.stringify({ model: 'scripted', messages, stream: true }),
  });
  const chunks = (await response.text()).match(/(?<=^data: )\{.*/gm) ?? [];
  return chunks.flatMap((json) => Chunk.parse(JSON.parse(json)).choices.map(({ delta }) => delta));
}

async function runTool(name: string | undefined, json: string, folder: string): Promise<string> {
  const { path = '', content = '', cmd = '' } = Arguments.parse(JSON.parse(json));
  if (name === 'read_file') return readFile(join(folder, path), 'utf8');
  // The floor is what is measured, so it starts its command with nothing of the tests' around it.
  if (name === 'sh')
    return (await promisify(execFile)('/bin/sh', ['-c', cmd], { cwd: folder })).stdout;
  await writeFile(join(folder, path), content);
  return 'Written.';
}
