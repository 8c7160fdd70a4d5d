import ipaddr from 'ipaddr.js';
import { type HostPattern, parseHostEntry } from '#protocol';

export interface Target {
  /** As `canonicalHost` spells it. */
  host: string;
  port: number;
}

export type AddressKind = 'public' | 'private' | 'loopback' | 'special';

const PRIVATE_RANGES = new Set(['private', 'uniqueLocal', 'carrierGradeNat']);
const GLOBAL_IPV6 = ipaddr.IPv6.parseCIDR('2000::/3');
/** Clouds serve their machines' credentials here, outside the link-local range. */
const METADATA_ADDRESSES = new Set(['100.100.100.200', '168.63.129.16', 'fd00:ec2::254']);

/** Whether the list names the target at all. Nothing else is looked up, since a look-up carries data. */
export function isListed(allow: readonly string[], { host, port }: Target): boolean {
  return hostsFor(allow, port).some(
    (listed) =>
      listed === '*' ||
      listed === host ||
      (listed.startsWith('*.') && host.endsWith(listed.slice(1))),
  );
}

/**
 * Whether a target may be reached at an address that it resolved to. Whoever owns a name chooses its
 * address, so a listed name opens private networks, but not this machine or a cloud's metadata.
 */
export function mayConnect(allow: readonly string[], target: Target, address: string): boolean {
  if (!isListed(allow, target) || !ipaddr.isValid(address)) return false;
  const kind = kindOf(address);
  const listed = hostsFor(allow, target.port);
  if (kind === 'public' || listed.some((host) => isSameAddress(host, address))) return true;
  if (!listed.includes(target.host)) return false;
  return kind === 'private' || (kind === 'loopback' && /(^|\.)localhost$/.test(target.host));
}

export function kindOf(address: string): AddressKind {
  const parsed = ipaddr.parse(address);
  const range = parsed.range();
  if (METADATA_ADDRESSES.has(parsed.toString())) return 'special';
  if (range === 'loopback') return 'loopback';
  if (PRIVATE_RANGES.has(range)) return 'private';
  const isAssigned = parsed instanceof ipaddr.IPv4 || parsed.match(GLOBAL_IPV6);
  return range === 'unicast' && isAssigned ? 'public' : 'special';
}

export function patternsOf(allow: readonly string[]): HostPattern[] {
  return allow.flatMap((entry) => parseHostEntry(entry) ?? []);
}

function hostsFor(allow: readonly string[], port: number): string[] {
  return patternsOf(allow)
    .filter((pattern) => (pattern.port ?? port) === port)
    .map(({ host }) => host);
}

function isSameAddress(host: string, address: string): boolean {
  return ipaddr.isValid(host) && ipaddr.parse(host).toString() === ipaddr.parse(address).toString();
}
