// A session's to-dos are a file of its workspace, in agent.cpp's place and format.
import { z } from 'zod';
import { parseJson, stringifyJson } from '#base';
import { hasCode } from '#protocol';
import { MAX_TEXT_BYTES, readText } from '../files/content.js';
import type { Workspace } from '../files/workspace.js';
import { t } from './texts.js';

export const TODO_FILE = 'sys/todos.json';

/** Other fields are kept, since a model or another program may have added some. */
const Todo = z.looseObject({
  id: z.union([z.string(), z.number()]),
  content: z.string(),
  done: z.boolean().default(false),
});
export type Todo = z.infer<typeof Todo>;

export async function readTodos(
  { client, session }: Workspace,
  signal?: AbortSignal,
): Promise<Todo[]> {
  try {
    const file = await readText(client.files.stream(session, TODO_FILE, { signal }));
    const text = file.type === 'text' && !file.isCut ? file.text.trim() || '[]' : '';
    const todos = z.array(Todo).safeParse(parseJson(text)).data;
    if (todos) return todos;
  } catch (error) {
    if (hasCode(error, 'not_found')) return [];
    throw error;
  }
  throw new Error(t.broken(TODO_FILE));
}

/** Reads the file again first, so that what a job or another tab has written is kept. */
export async function changeTodos(
  workspace: Workspace,
  change: (todos: Todo[]) => Todo[],
): Promise<Todo[]> {
  const todos = change(await readTodos(workspace));
  const bytes = new TextEncoder().encode(`${stringifyJson(todos, undefined, 2)}\n`);
  if (bytes.length > MAX_TEXT_BYTES) throw new Error(t.full);
  await workspace.client.files.write(workspace.session, TODO_FILE, bytes);
  return todos;
}
