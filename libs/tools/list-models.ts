import { z } from 'zod';
import type { Tool } from '#agent';
import { defineTool } from './define.js';
import { Listing } from './listing.js';

const MAX_MODELS = 500;

/** Every field is shown to the model. */
export type ListModels = (signal: AbortSignal) => Promise<{ name: string }[]>;

const Input = z.object({});

export function listModelsTool(listModels: ListModels): Tool {
  return defineTool({
    name: 'list_models',
    description: 'List the available language models (LLMs).',
    input: Input,
    readOnly: true,
    async run(_, { signal }) {
      const listing = new Listing(MAX_MODELS);
      for (const model of await listModels(signal)) if (!listing.add(JSON.stringify(model))) break;
      return { status: 'ok', output: listing.text('(no models)') };
    },
  });
}
