import {
  type MockModel,
  type MockOptions,
  type Script,
  type ScriptRequest,
  startScriptedModel,
  type Turn,
} from './scripted-model.js';
import { type Gate, onCleanup } from './basics.js';

/** Begins a message that leaves a job's scenario as it is. Any other selects one, as a prompt does. */
export const ASIDE = 'By the way:';
/** Instructions under which the model plays no scenario. */
export const JUST_ANSWER = 'Just say that you are done.';
/** What errand puts in the model's place between a result and a message. */
const FILLER = '(pausing to read a new message)';

/** What sends a model back to work. It is no new prompt. */
const FEEDBACK =
  /^By the way:|^The check failed|Call submit_result with a result that fits its schema\.$/;

export interface Scenario {
  /** The prompt that selects this scenario. */
  prompt: string;
  requests: ScriptRequest[];
}

export interface TestModel {
  url: string;
  /** For its weather, and the requests that it has seen. */
  server: MockModel;
  play(...turns: (Turn | Script)[]): Scenario;
  /** For a prompt that the test does not choose. */
  playFor(prompt: string, ...turns: (Turn | Script)[]): Scenario;
  /** Answers each request for a summary of a conversation that has this text. */
  playForSummary(text: string, script: Script): void;
}

/** One scripted server for many jobs: each prompt names the turns to play. */
export async function startTestModel(options?: MockOptions): Promise<TestModel> {
  const scenarios: (Scenario & { turns: (Turn | Script)[] })[] = [];
  const summaries = new Map<string, Script>();
  const server = await startScriptedModel((request, stream) => {
    // Only a request for a summary has no tools, be they native or in the text protocol.
    const hasTools = request.tools ?? request.messages[0]?.content?.includes('<tool>');
    if (!hasTools) {
      const [, script] =
        [...summaries].find(([text]) => request.messages.at(-1)?.content?.includes(text)) ?? [];
      return script ? script(request, stream) : { text: '{"decisions":["Noted."]}' };
    }
    const messages = request.messages.filter(({ content }) => content !== FILLER);
    if (messages[0]?.content?.includes(JUST_ANSWER)) return DONE;
    const at = messages.findLastIndex(
      ({ role, content }) => role === 'user' && !FEEDBACK.test(content),
    );
    const text = messages[at]?.content ?? '';
    const scenario =
      scenarios[Number(/scenario (\d+)\./.exec(text)?.[1])] ??
      scenarios.find(({ prompt }) => text.includes(prompt));
    if (!scenario) return DONE;
    scenario.requests.push(request);
    const step = messages.slice(at).filter(({ role }) => role === 'assistant').length;
    const turn = scenario.turns[Math.min(step, scenario.turns.length - 1)];
    return typeof turn === 'function' ? turn(request, stream) : turn;
  }, options);
  onCleanup(() => server.close());
  const playFor: TestModel['playFor'] = (prompt, ...turns) => {
    const scenario = { prompt, requests: [], turns };
    scenarios.push(scenario);
    return scenario;
  };
  return {
    url: server.url,
    server,
    playFor,
    playForSummary: (text, script) => void summaries.set(text, script),
    play: (...turns) => playFor(`Play scenario ${scenarios.length}.`, ...turns),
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
