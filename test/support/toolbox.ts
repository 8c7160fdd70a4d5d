import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ToolResult } from '#agent';
import { messageOf } from '#base';
import type { JsonObject } from '#protocol';
import { moreTools, type MoreToolsOptions } from '../../libs/tools/more.js';
import type { Bench } from './workspace.js';

export interface Toolbox {
  root: string;
  /** A failure is a result, as in the loop. */
  use: (name: string, input?: JsonObject, signal?: AbortSignal) => Promise<ToolResult>;
  say: (name: string, input?: JsonObject) => Promise<string>;
  /** The output of a command, which must succeed. */
  sh: (command: string) => Promise<string>;
  put: (name: string, content: string | Uint8Array) => void;
  get: (name: string) => Buffer;
}

/** The on-demand tools over a new workspace. */
export async function openToolbox(
  { sandbox, newWorkspace }: Bench,
  options: Partial<MoreToolsOptions> = {},
): Promise<Toolbox> {
  const workspace = await newWorkspace();
  const { root } = workspace;
  const tools = moreTools({
    workspace,
    run: (command) => sandbox.run(command),
    commandSeconds: 60,
    listModels: () => Promise.resolve([]),
    ...options,
  });
  const use: Toolbox['use'] = async (name, input = {}, signal = new AbortController().signal) => {
    const tool = tools.find((candidate) => candidate.name === name);
    if (!tool) throw new Error(`There is no tool ${name}.`);
    return tool
      .run(input, { signal, onOutput: () => undefined })
      .catch((error: unknown) => ({ status: 'error', output: messageOf(error) }));
  };
  return {
    root,
    use,
    say: async (name, input) => (await use(name, input)).output,
    async sh(command) {
      const { exitCode, output } = await sandbox.run({ command, workspace: root, seconds: 60 });
      if (exitCode !== 0) throw new Error(`${command} failed: ${output}`);
      return output;
    },
    put: (name, content) => writeFileSync(join(root, name), content),
    get: (name) => readFileSync(join(root, name)),
  };
}

/** Runs commands as on a server where no program is installed. */
export function withoutPrograms({ sandbox }: Bench): MoreToolsOptions['run'] {
  return ({ command, ...rest }) =>
    sandbox.run({ ...rest, command: ['env', 'PATH=/nowhere', ...[command].flat()] });
}
