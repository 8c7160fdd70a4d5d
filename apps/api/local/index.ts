import type { IncomingHttpHeaders, RequestListener } from 'node:http';
import { createMetrics, type Logger } from '#base/telemetry';
import { newSecret } from '#config';
import type { Local } from '#local';
import type { LocalPage } from '#protocol';
import { apiModule } from '../api.module.js';
import { createApp } from '../app.js';
import { OpenRequests } from '../http/open-requests.js';
import { readLogin } from '../login/cookie.js';
import { Logins } from '../login/logins.js';
import { folderBackend } from './backend.js';
import { serveFolder } from './errand.js';

interface FolderApiOptions {
  local: Local;
  page: LocalPage;
  /** With this, a script can use the routes too. Without it, only a link lets anyone in. */
  apiKey: string | undefined;
  logger: Logger;
}

export interface FolderApi {
  /** Answers the console's files and `/v1`. */
  handler: RequestListener;
  isSignedIn: (headers: IncomingHttpHeaders) => Promise<boolean>;
  /** Gives a URL that signs in once. */
  issueLink: (baseUrl: string) => Promise<string>;
  /** Ends streams and waits. */
  close: () => void;
}

/** The service's own routes, on a local folder. */
export async function openFolderApi(options: FolderApiOptions): Promise<FolderApi> {
  const { local, page, apiKey, logger } = options;
  const secret = newSecret();
  const backend = folderBackend(serveFolder(local, page), apiKey ? [secret, apiKey] : [secret]);
  const context = { backend, logger, metrics: createMetrics(logger) };
  const app = await createApp(apiModule(context), context);
  const logins = app.get(Logins);
  return {
    handler: app.getHttpAdapter().getInstance(),
    async isSignedIn(headers) {
      const login = readLogin(headers);
      return login !== undefined && (await logins.find(login)) !== undefined;
    },
    issueLink: async (baseUrl) =>
      (await logins.issueLink(baseUrl, await logins.requireKey(secret))).url,
    close: () => app.get(OpenRequests).endAll(),
  };
}
