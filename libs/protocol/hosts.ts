import { z } from 'zod';

export interface HostPattern {
  /** `*`, `*.example.com`, or a name or an address as `canonicalHost` spells it. */
  host: string;
  /** Without one, any port. */
  port?: number;
}

const ENTRY = /^(?<host>\[[^\]]*\]|[^:]*)(?::(?<port>\d{1,5}))?$/;
const NAME = /^[a-z0-9_-]+(\.[a-z0-9_-]+)*$/;
const MAX_PORT = 65_535;

/** One entry of a list of hosts that may be reached. */
export const HostEntry = z
  .string()
  .max(300, { abort: true })
  .refine(
    (entry) => parseHostEntry(entry) !== undefined,
    'must be a host such as example.com, *.example.com, example.com:8443, 10.0.0.5, [fd00::5]:80 or "*", with no scheme, path or mask',
  );

export function parseHostEntry(entry: string): HostPattern | undefined {
  const text = entry.trim();
  const isBareIpv6 = /^[^[]*:.*:/.test(text);
  const parts = ENTRY.exec(isBareIpv6 ? `[${text}]` : text)?.groups;
  const host = hostPattern(parts?.host ?? '');
  if (host === undefined) return undefined;
  if (parts?.port === undefined) return { host };
  const port = Number(parts.port);
  return port >= 1 && port <= MAX_PORT ? { host, port } : undefined;
}

function hostPattern(text: string): string | undefined {
  if (text === '*') return text;
  if (!text.startsWith('*.')) return canonicalHost(text);
  const domain = canonicalHost(text.slice(2));
  const isName = domain !== undefined && !/^[\d.]+$|:/.test(domain);
  return isName ? `*.${domain}` : undefined;
}

/**
 * The one spelling of a URL's host: lower case, Punycode, no final dot, IPv4 as four decimals, IPv6
 * shortened and without its brackets.
 */
export function canonicalHost(host: string): string | undefined {
  if (/[\s/\\?#@]/.test(host) || !URL.canParse(`http://${host}`)) return undefined;
  const { hostname } = new URL(`http://${host}`);
  if (hostname.startsWith('[')) return hostname.slice(1, -1);
  const name = hostname.replace(/\.$/, '');
  return NAME.test(name) ? name : undefined;
}
