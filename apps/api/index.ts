import { closeServer, listen } from '#base/http';
import type { ApiKey } from '#config';
import { Service, type ServiceOptions, sweepPasses } from '#service';
import { serviceModule } from './api.module.js';
import { createApp } from './app.js';
import { OpenRequests } from './http/open-requests.js';
import { Logins } from './login/logins.js';

export { openFolderApi } from './local/index.js';

/** Enough for the largest upload on a slow line. */
const REQUEST_TIMEOUT_MS = 3_600_000;
/** Longer than a load balancer's, so that it never sends on a connection that is being closed. */
const KEEP_ALIVE_MS = 75_000;

export interface Api {
  url: string;
  /** Gives a URL that signs a browser in as this key, once. */
  issueLink(key: ApiKey): Promise<string>;
  /** Ends streams and waits, so that clients come back to another process, and lets the rest finish. */
  close(): Promise<void>;
}

export async function startApi(options: ServiceOptions, host: string, port: number): Promise<Api> {
  const { store, config } = options;
  const { cors_origins: corsOrigins, public_url: publicUrl } = config.settings();
  const context = { backend: new Service(options), logger: store.logger, metrics: store.metrics };
  const app = await createApp(serviceModule(context, config), context, corsOrigins);

  sweepPasses(store, options.keyring);

  const server = app.getHttpServer();
  server.requestTimeout = REQUEST_TIMEOUT_MS;
  server.keepAliveTimeout = KEEP_ALIVE_MS;
  const { url } = await listen(server, host, port);
  return {
    url,
    async issueLink(key) {
      const holder = { key, digest: key.digests.at(-1) ?? '' };
      return (await app.get(Logins).issueLink(publicUrl ?? url, holder)).url;
    },
    async close() {
      const closed = closeServer(server);
      app.get(OpenRequests).endAll();
      await closed;
    },
  };
}
