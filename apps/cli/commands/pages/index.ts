import type { RequestListener } from 'node:http';
import { openFolderApi } from '#api';
import { sendJson } from '#base/http';
import { createLogger } from '#base/telemetry';
import type { LocalPage } from '#protocol';
import { closeOnCleanup, onCleanup, stopRequested } from '../../lifecycle.js';
import { print } from '../../terminal/output.js';
import { admit, namesLoopback } from '../chat-api/admit.js';
import { openChatHandler, readApiKey } from '../chat-api/handler.js';
import { listenLocally } from '../chat-api/listen.js';
import { openDirectory } from '../csagent/directory.js';
import type { CsagentOptions } from '../csagent/options.js';
import { applyFlags, summariseAfterJobs } from './flags.js';
import { offerLinks } from './links.js';

const WRONG_HOST = { error: { code: 'forbidden', message: 'Use localhost as the host name.' } };

/** `errand --ui` and `--leanui`: serves until it is told to stop. */
export async function servePage(options: CsagentOptions): Promise<void> {
  const apiKey = readApiKey(options);
  const local = await openDirectory(options);
  const stopped = stopRequested();
  const page: LocalPage = {
    folder: process.cwd(),
    layout: options.leanui ? 'lean' : 'chat',
    quiet: options.quiet ?? false,
  };
  const logger = await createLogger('warn');
  const api = await openFolderApi({ local: applyFlags(local, options), page, apiKey, logger });
  const chat = await openChatHandler(local, options, async (headers) => {
    if (!(await api.isSignedIn(headers))) admit(headers, apiKey);
  });
  const route: RequestListener = (request, response) => {
    if (!namesLoopback(request.headers)) return sendJson(response, 403, WRONG_HOST);
    return (/^\/api\//i.test(request.url ?? '') ? chat : api.handler)(request, response);
  };
  const url = `http://localhost:${await listenLocally(route, 'localhost', options.settings.port)}`;
  closeOnCleanup(api);
  // The jobs end before the servers close, so that each client is told.
  onCleanup(() => local.close());
  if (options.distill) void summariseAfterJobs(local);

  print(`errand is serving ${page.folder} on ${url}, until Ctrl-C.`);
  await offerLinks(() => api.issueLink(url));
  await stopped;
}
