import type { Network } from './admit.js';
import { patternsOf } from './rule.js';

const LOOPBACK_HOSTS = ['localhost', '127.0.0.1', '::1'];

/** What makes curl, git, pip, npm and their like use a proxy on a loopback port. */
export function proxyVariables({ allow }: Network, port: number): Record<string, string> {
  const url = `http://127.0.0.1:${port}`;
  // Loopback is the command's own, for the servers that it starts, unless the list means the host's.
  const listed = patternsOf(allow).map(({ host }) => host);
  const direct = LOOPBACK_HOSTS.filter((host) => !listed.includes(host)).join(',');
  return {
    http_proxy: url,
    https_proxy: url,
    no_proxy: direct,
    HTTP_PROXY: url,
    HTTPS_PROXY: url,
    NO_PROXY: direct,
    NODE_USE_ENV_PROXY: '1',
  };
}
