// Small things that several of the jobs' pages show.
import type { VNode } from 'preact';
import type { Job } from '#protocol';
import { me } from '../lib/auth.js';
import { formatDuration, now } from '../lib/format.js';
import { href, type Query } from '../lib/router.js';

/** An address names a key only if that is not the signed-in one. */
function keyQuery(key: string): Query {
  return key === me().name ? {} : { key };
}

export function jobHref({ id, key }: Pick<Job, 'id' | 'key'>, query: Query = {}): string {
  return href(['jobs', id], { ...keyQuery(key), ...query });
}

export function sessionHref(name: string, key: string): string {
  return href(['sessions', name], keyQuery(key));
}

/** How long a job ran. It counts on while the job is live. */
export function Duration({ job: { started_at, ended_at } }: { job: Job }): VNode {
  if (!started_at) return <>–</>;
  return <>{formatDuration((ended_at ? Date.parse(ended_at) : now()) - Date.parse(started_at))}</>;
}
