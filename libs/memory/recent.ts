import type { EndedCall } from '#agent';
import { shorten } from '#base';
import { RecentStep } from '#protocol';
import { storedTime } from './files.js';

const MAX_STEPS = 50;
const CONTENT_CHARS = 500;

const Stored = RecentStep.extend({ toolName: RecentStep.shape.toolName.default(null) });

export function parseRecent(items: unknown[]): RecentStep[] {
  return items.flatMap((item) => Stored.safeParse(item).data ?? []).slice(-MAX_STEPS);
}

/** Adds the calls to the recent steps. It gives the same list if there are none. */
export function addRecent(recent: RecentStep[], calls: EndedCall[]): RecentStep[] {
  if (calls.length === 0) return recent;
  const added = calls.slice(-MAX_STEPS).map(({ step, call, status, output, at }) => ({
    step,
    type: status === 'ok' ? 'success' : 'error',
    content: shorten(output, CONTENT_CHARS),
    toolName: call.name,
    ts: storedTime(at),
  }));
  return [...recent, ...added].slice(-MAX_STEPS);
}
