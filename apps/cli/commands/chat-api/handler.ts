import type {
  IncomingHttpHeaders,
  IncomingMessage,
  RequestListener,
  ServerResponse,
} from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorMessage } from '#base';
import { isFromOtherOrigin } from '#base/http';
import {
  answerAudio,
  answerChat,
  answerConfirm,
  type ChatHost,
  ChatRefusal,
  refuse,
  removeOldRecordings,
} from '#facades/csagent';
import type { Local } from '#local';
import { onCleanup } from '../../lifecycle.js';
import { localSandboxMode } from '../../local/config.js';
import { warn } from '../../terminal/output.js';
import type { CsagentOptions } from '../csagent/options.js';

/** A script may close its stream at a confirmation, and answer that a moment later. */
const ABANDONED_MS = 3000;

const ROUTES = new Map([
  ['/api/chat', answerChat],
  ['/api/confirm', answerConfirm],
]);

export function readApiKey({ apiKey, settings }: CsagentOptions): string | undefined {
  return (apiKey ?? settings.variable('CSAGENT_API_KEY')) || undefined;
}

type MakeHost = (response: ServerResponse) => ChatHost;

function hostDirectory(local: Local, options: CsagentOptions): MakeHost {
  const { settings, task, jobFields, distill } = options;
  let overtakeLatest = (): void => undefined;
  return (response) => {
    const left = new Promise((resolve) => response.once('close', resolve));
    const abandoned = left.then(() => sleep(ABANDONED_MS, undefined, { ref: false }));
    let overtaken: Promise<void> | undefined;
    return {
      errand: local,
      session: 'local',
      root: localSandboxMode(settings) === 'none' ? process.cwd() : '/workspace',
      neverRan: 'The server closed before this request ran.',
      task,
      jobFields: () => jobFields,
      onAccepted() {
        overtakeLatest();
        overtaken = new Promise((resolve) => (overtakeLatest = resolve));
      },
      // A confirmation that nobody reads must not hold up the requests behind it.
      async ask() {
        await Promise.all([abandoned, overtaken]);
        return { decision: 'reject', reason: 'The user has left, and has sent a new request.' };
      },
      // As with CSAgent, the summary is in the memory folder when the stream closes.
      afterJob: distill ? () => local.updateSummary(new AbortController().signal) : undefined,
    };
  };
}

/** Answers `/api/`, for the requests at which `admit` does not throw. */
export async function openChatHandler(
  local: Local,
  options: CsagentOptions,
  admit: (headers: IncomingHttpHeaders) => Promise<void> | void,
): Promise<RequestListener> {
  const keepDays = options.settings.variable('CSAGENT_AUDIO_KEEP_DAYS');
  await removeOldRecordings(local.files, 'local', keepDays).catch((error: unknown) =>
    warn(`Old recordings were not removed: ${errorMessage(error)}`),
  );
  const makeHost = hostDirectory(local, options);
  // A request outlives a client that has left, for the sake of its task's files.
  const unfinished = new Set<Promise<unknown>>();
  onCleanup(() => Promise.all(unfinished));
  return (request, response) => {
    const answer = async (): Promise<void> => {
      await admit(request.headers);
      if (/^\/api\/audio\//i.test(request.url ?? '')) return record(local, request, response);
      const route = ROUTES.get((request.url ?? '').replace(/\/?(\?.*)?$/, '').toLowerCase());
      if (!route) throw new ChatRefusal(404, 'Not Found');
      await route(makeHost(response), request, response);
    };
    const report = (error: unknown): void => warn(`A request failed: ${errorMessage(error)}`);
    const answering = answer()
      .catch((error: unknown) => refuse(request, response, error, report))
      .finally(() => unfinished.delete(answering));
    unfinished.add(answering);
  };
}

function record(
  { files, transcribe }: Local,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  if (isFromOtherOrigin(request.headers)) throw new ChatRefusal(403, 'Forbidden origin');
  const left = new AbortController();
  response.once('close', () => left.abort());
  // Every session of a folder has the same files.
  return answerAudio(
    { files, transcribe, session: 'local', signal: left.signal },
    request,
    response,
  );
}
