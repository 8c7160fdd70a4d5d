import type { IncomingHttpHeaders } from 'node:http';
import { isIPv4 } from 'node:net';
import { hashSecret } from '#config';
import { ChatRefusal } from '#facades/csagent';

/** `Mozilla/` is no sign of a browser, because PowerShell sends it too. */
const BROWSER_ENGINE = /AppleWebKit\/|Gecko\/|Trident\//;

export function isLoopback(host: string): boolean {
  return /^(localhost|::1|\[::1\])$/i.test(host) || (isIPv4(host) && host.startsWith('127.'));
}

/** A page can point its own name at 127.0.0.1, but the browser then sends that name. */
export function namesLoopback({ host = 'localhost' }: IncomingHttpHeaders): boolean {
  return isLoopback(host.replace(/:\d+$/, ''));
}

/** Throws unless the request has the key or, with no key set, cannot be a web page's. */
export function admit(headers: IncomingHttpHeaders, key: string | undefined): void {
  if (key !== undefined) {
    const given = headers['x-api-key'] || /^bearer +(.*)$/i.exec(headers.authorization ?? '')?.[1];
    // Comparing digests tells nothing of the key by its timing.
    if (typeof given === 'string' && hashSecret(given) === hashSecret(key)) return;
    throw new ChatRefusal(401, 'Unauthorized');
  }
  if (!namesLoopback(headers)) {
    throw new ChatRefusal(403, 'Use localhost as the host name, or start errand with --api-key.');
  }
  if (isFromBrowser(headers)) {
    throw new ChatRefusal(403, 'A browser is served only when errand has an --api-key.');
  }
}

/** An image tag alone could start a run. Node's fetch sends `Sec-Fetch-Mode`, but none of these. */
function isFromBrowser(headers: IncomingHttpHeaders): boolean {
  return (
    'sec-fetch-site' in headers ||
    'origin' in headers ||
    BROWSER_ENGINE.test(headers['user-agent'] ?? '')
  );
}
