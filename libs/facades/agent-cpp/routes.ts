import { DEFAULT_AGENT, ErrandError, explainFailure, Refusal } from '#protocol';
import { sendAnswer, sendRefusal } from '../door/http.js';
import { explainAbort, type Refuse } from '../door/index.js';
import { listFolder, listUsedFiles } from './files.js';
import type { AgentCppHost } from './host.js';
import { answerInput, streamInput } from './input.js';
import { listModels, listProviders, switchProvider } from './providers.js';
import * as sessions from './sessions.js';

/** Gives the body of the answer, or undefined if it has answered with a stream. */
type Route = (host: AgentCppHost) => Promise<object | undefined>;

const ROUTES = new Map<string, Route>([
  ['input', answerInput],
  ['input/stream', streamInput],
  ['session', sessions.listSessions],
  ['session/new', sessions.newSession],
  ['session/msg', sessions.openSession],
  ['session/memory', sessions.summarise],
  ['session/clear', sessions.clearSession],
  ['session/delete', sessions.deleteSession],
  ['data', sessions.listUsage],
  ['models', listModels],
  ['providers', listProviders],
  ['provider', switchProvider],
  ['tools', listTools],
  ['channels', listChannels],
  ['fs/list', listFolder],
  ['fs/used', listUsedFiles],
]);

/** The routes that would return a secret or write the operator's files, and what to do instead. */
const DECLINED: [route: RegExp, advice: string][] = [
  [
    /^settings$/,
    'No route writes settings. Edit errand.yaml or agents/default.yaml. An admin key reads them at /v1/config.',
  ],
  [
    /^providers\/(add|update|delete)$/,
    'No route changes providers. Edit `providers` in errand.yaml, which applies without a restart.',
  ],
  [
    /^provider\/key\b/,
    'No route reads or stores a key. Run `errand secret set NAME`, and give the provider `key: ${secret:NAME}` in errand.yaml.',
  ],
  [
    /^channel\/token\b/,
    'No route reads or stores a token. For Telegram, run `errand secret set NAME` and give the channel `token: ${secret:NAME}` in errand.yaml. For WeChat, run `errand channel login NAME`.',
  ],
  [
    /^tools\/toggle$/,
    'No route switches a tool. Set `enabled` in tools/tools.json, which applies without a restart.',
  ],
  [
    /^todos\b/,
    "To-dos belong to a session. Edit them in the console's chat, or at /v1/sessions/NAME/files/sys/todos.json.",
  ],
];

/** `path` is what follows `/api/`. As in agent.cpp, GET and POST do the same. */
export async function answerAgentCpp(host: AgentCppHost, path: string): Promise<void> {
  const { request, response } = host;
  const route = ROUTES.get(path);
  if (!route) {
    const advice = DECLINED.find(([pattern]) => pattern.test(path))?.[1];
    throw new Refusal(advice ? 'unsupported' : 'not_found', advice ?? 'There is no such route.');
  }
  if (request.method !== 'GET' && request.method !== 'POST') {
    response.setHeader('Allow', 'GET, POST');
    throw new ErrandError('invalid_request', 'This route takes GET or POST.', { status: 405 });
  }
  const body = await route(host).catch((error: unknown) => {
    throw explainAbort(host, error);
  });
  if (body) sendAnswer(response, { body });
}

export const refuse: Refuse = (request, response, thrown, report) =>
  sendRefusal(request, response, () => {
    const { status, headers, error } = explainFailure(thrown, report);
    return { status, headers, body: { error: error.message } };
  });

async function listTools({ errand, signal }: AgentCppHost): Promise<object> {
  const { tools } = await errand.agent(DEFAULT_AGENT, { signal });
  return tools
    .filter(({ source }) => source === 'folder')
    .map(({ name, description, approval }) => ({
      name,
      description,
      enabled: approval !== 'deny',
    }));
}

async function listChannels({ channels }: AgentCppHost): Promise<object> {
  return (await channels()).map(({ name, type, state, model = 'default', think }) => ({
    name,
    type,
    status: state === 'running' ? 'active' : state,
    config: { model, think },
  }));
}
