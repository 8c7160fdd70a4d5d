import { lookup } from 'node:dns/promises';
import { isIP, type LookupFunction } from 'node:net';
import { codeOf, messageOf } from '#base';
import { canonicalHost } from '#protocol';
import { isListed, kindOf, mayConnect, type Target } from './rule.js';

export const CONNECT_MS = 30_000;

export interface Network {
  /** Entries as `HostEntry` takes them. An empty list is no network. */
  allow: readonly string[];
  /** The addresses of a name. By default the system's resolver. */
  resolve?: (name: string) => Promise<string[]>;
}

/** The list does not allow the target. Trying again does not help. */
export class HostRefusedError extends Error {}

/** Options for a socket that let it reach the judged addresses only, with no second look-up. */
export interface Route {
  lookup: LookupFunction;
  autoSelectFamily: true;
}

export function targetOf(url: URL): Target {
  if (url.protocol !== 'http:' && url.protocol !== 'https:') {
    throw new HostRefusedError(`only http and https URLs can be reached, not ${url.protocol}`);
  }
  const host = canonicalHost(url.hostname);
  if (host === undefined) throw new HostRefusedError(`${url.hostname} is not a host name`);
  return { host, port: Number(url.port || (url.protocol === 'https:' ? 443 : 80)) };
}

/** The way to a target, or a `HostRefusedError`. */
export async function admit(network: Network, target: Target): Promise<Route> {
  const { allow, resolve = resolveBySystem } = network;
  const { host, port } = target;
  const name = isIP(host) === 6 ? `[${host}]:${port}` : `${host}:${port}`;
  if (!isListed(allow, target)) throw new HostRefusedError(`${name} is not an allowed host`);

  const found = isIP(host)
    ? [host]
    : await resolve(host).catch((error: unknown) => {
        throw new Error(`cannot look up ${host}: ${codeOf(error) ?? messageOf(error)}`);
      });
  const addresses = found.filter((address) => mayConnect(allow, target, address));
  if (addresses[0] !== undefined) return routeTo(addresses[0], addresses);
  if (found[0] === undefined) throw new Error(`${host} has no address`);
  throw new HostRefusedError(
    `${name} has a ${kindOf(found[0])} address, which is allowed only if listed exactly`,
  );
}

async function resolveBySystem(name: string): Promise<string[]> {
  return (await lookup(name, { all: true })).map(({ address }) => address);
}

function routeTo(first: string, addresses: string[]): Route {
  const all = addresses.map((address) => ({ address, family: isIP(address) }));
  return {
    autoSelectFamily: true,
    // A socket expects its answer later, and loses the errors of an attempt that starts at once.
    lookup: (_name, options, answer) =>
      setImmediate(() => (options.all ? answer(null, all) : answer(null, first, isIP(first)))),
  };
}

/** Why a connection failed. The cause hides under fetch's own error, or among several attempts. */
export function connectionProblem(error: unknown): string {
  const cause = error instanceof Object && 'cause' in error ? error.cause : undefined;
  if (cause !== undefined) return connectionProblem(cause);
  return messageOf(error) || (codeOf(error) ?? 'the connection failed');
}
