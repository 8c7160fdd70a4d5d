import type { KeyLimits, Me } from '#protocol';
import { formatNumber, formatUsd } from '../lib/format.js';

export const ROLES = ['member', 'admin', 'manager'] as const;
export type Role = (typeof ROLES)[number];

export const LIMIT_NAMES = [
  'usd_per_day',
  'tokens_per_day',
  'requests_per_minute',
  'max_running',
  'max_queued',
  'disk_mb',
  'max_schedules',
  'ticks_per_hour',
] as const satisfies (keyof KeyLimits)[];

export function findRole({ admin, manage }: Pick<Me, 'admin' | 'manage'>): Role {
  return manage ? 'manager' : admin ? 'admin' : 'member';
}

/** The limits that are set, those on money first. */
export function listLimits(limits: KeyLimits): { name: keyof KeyLimits; limit: number }[] {
  return LIMIT_NAMES.flatMap((name) => {
    const limit = limits[name];
    return limit === undefined ? [] : { name, limit };
  });
}

export function formatLimit(name: keyof KeyLimits, amount: number): string {
  return name === 'usd_per_day' ? formatUsd(amount) : formatNumber(amount);
}
