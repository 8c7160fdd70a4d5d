import { z } from 'zod';
import type { Tool, ToolContext, ToolResult } from '#agent';
import { type JsonObject, parseOrThrow } from '#protocol';

/** What one result may take of the model's window. */
export const MAX_RESULT_CHARS = 32_000;

interface Definition<Input> {
  name: string;
  description: string;
  input: z.ZodType<Input>;
  readOnly: boolean;
  /** What it throws becomes an error result, so messages are written for the model. */
  run(input: Input, context: ToolContext): Promise<ToolResult>;
}

export function defineTool<Input>(definition: Definition<Input>): Tool {
  const { name, description, input, readOnly } = definition;
  return {
    name,
    description,
    readOnly,
    parameters: parametersOf(input),
    run: async (given, context) => definition.run(parseArguments(input, given), context),
  };
}

export function parseArguments<Input>(input: z.ZodType<Input>, given: JsonObject): Input {
  // Models write null for an argument that they mean to leave out.
  const present = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
  return parseOrThrow(input, present, ({ message }) => new Error(`bad arguments. ${message}`));
}

const parametersByInput = new WeakMap<z.ZodType, JsonObject>();

/** Every request pays for these bytes, so what tells the model nothing is left out. */
function parametersOf(input: z.ZodType): JsonObject {
  const known = parametersByInput.get(input);
  if (known) return known;
  const { $schema: _, ...parameters } = z.toJSONSchema(input, {
    io: 'input',
    override({ jsonSchema }) {
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    },
  });
  parametersByInput.set(input, parameters);
  return parameters;
}
