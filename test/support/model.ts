import {
  type ChatRequest,
  inOrder,
  type Script,
  startScriptedModel,
  type Turn,
} from '#scripted-model';
import { type Gate, onCleanup } from './basics.js';

export interface Scenario {
  /** The prompt that selects this scenario. */
  prompt: string;
  requests: ChatRequest[];
}

export interface TestModel {
  url: string;
  play(...turns: (Turn | Script)[]): Scenario;
}

/** One scripted server for many jobs: each prompt names the turns to play. */
export async function startTestModel(): Promise<TestModel> {
  const scenarios: (Scenario & { script: Script })[] = [];
  const server = await startScriptedModel((request, stream) => {
    // Only a request for a summary has no tools.
    if (!request.tools) return { text: '{"decisions":["Noted."]}' };
    const prompt = request.messages.findLast(({ role }) => role === 'user')?.content ?? '';
    const scenario = scenarios[Number([...prompt.matchAll(/scenario (\d+)\./g)].at(-1)?.[1])];
    if (!scenario) return { text: 'Done.' };
    scenario.requests.push(request);
    return scenario.script(request, stream);
  });
  onCleanup(() => server.close());
  return {
    url: server.url,
    play(...turns) {
      const scenario = {
        prompt: `Play scenario ${scenarios.length}.`,
        requests: [],
        script: inOrder(...turns),
      };
      scenarios.push(scenario);
      return scenario;
    },
  };
}

export const DONE: Turn = { text: 'Done.' };

export function call(name: string, input: Record<string, unknown> = {}): Turn {
  return { calls: [{ name, arguments: input }] };
}

export function sh(...commands: string[]): Turn {
  return { calls: commands.map((cmd) => ({ name: 'sh', arguments: { cmd } })) };
}

/** Gives the turn once the gate is open. */
export function after({ opened }: Gate, turn: Turn = DONE): Script {
  return () => opened.then(() => turn);
}

/** Starts a reply and never ends it. */
export const HANG: Script = (_, stream) => void stream.delta({ content: 'Thinking' });
