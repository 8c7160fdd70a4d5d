import { RESULT_ACCEPTED, RESULT_TOOL, type Tool } from '#agent';
import { parseJson } from '#base';
import { asParameters, portableSchema, validate } from '#models/schema';
import type { JobInput, JsonObject } from '#protocol';

/** The tools that a request brings: the caller's own, and the one that takes its result. */
export function requestTools({ caller_tools, result_schema }: JobInput): Tool[] {
  return [
    ...caller_tools.map(({ name, description, parameters }): Tool => ({
      name,
      description,
      parameters: portableSchema(parameters),
      readOnly: false,
      remote: 'caller',
      run: () => Promise.reject(new Error(`only the caller can run ${name}.`)),
    })),
    ...(result_schema ? [resultTool(result_schema)] : []),
  ];
}

function resultTool(schema: JsonObject): Tool {
  return {
    name: RESULT_TOOL,
    description: 'Give the result of the task. Call it once, when all else is done.',
    parameters: asParameters(schema),
    readOnly: true,
    async run(input) {
      // Models also quote the result once too often, or leave out the wrapper.
      const given = 'result' in input ? input.result : input;
      const unquoted = typeof given === 'string' ? parseJson(given) : undefined;
      const miss = await validate(schema, given);
      const value = miss === undefined ? given : unquoted;
      if (
        miss === undefined ||
        (unquoted !== undefined && (await validate(schema, unquoted)) === undefined)
      ) {
        return { status: 'ok', output: RESULT_ACCEPTED, submitted: { value } };
      }
      return { status: 'error', output: `${miss}\nCall ${RESULT_TOOL} again.`, miss };
    },
  };
}
