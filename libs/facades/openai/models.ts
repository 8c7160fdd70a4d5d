// A client's `model` is one of the key's agents.
import { shorten } from '#base';
import { ErrandError } from '#protocol';
import type { Door } from '../door/index.js';
import { sendJson } from './http.js';

function toModel(id: string): object {
  return { id, object: 'model', created: 0, owned_by: 'errand' };
}

async function listNames({ errand }: Door): Promise<string[]> {
  const names: string[] = [];
  for await (const { name } of errand.agents()) names.push(name);
  return names;
}

export async function requireAgent(door: Door, name: string): Promise<void> {
  const names = await listNames(door);
  if (names.includes(name)) return;
  const choice = `A model here is an agent, and this key has: ${shorten(names.join(', '), 500)}`;
  const message = `model: there is no agent ${shorten(name, 200)}. ${choice}`;
  throw new ErrandError('model_not_found', message, { status: 404, param: 'model' });
}

/** `GET /models`. */
export async function listModels(door: Door): Promise<void> {
  sendJson(door.response, { object: 'list', data: (await listNames(door)).map(toModel) });
}

/** `GET /models/{id}`. */
export async function getModel(door: Door, name: string): Promise<void> {
  await requireAgent(door, name);
  sendJson(door.response, toModel(name));
}
