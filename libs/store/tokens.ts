import { digestOf, newSecret } from '#config';
import { orUnavailable } from './connection.js';
import type { Store } from './store.js';

const LIFE_SECONDS = 3600;

const recordOf = (job: string, token: string): string =>
  `errand:token:${digestOf(`${job} ${token}`)}`;

/** A secret that reads one job's events, and nothing else. */
export async function issueToken(
  { redis }: Store,
  key: string,
  job: string,
): Promise<{ token: string; expiresAt: Date }> {
  const token = newSecret();
  await redis.set(recordOf(job, token), key, 'EX', LIFE_SECONDS).catch(orUnavailable);
  return { token, expiresAt: new Date(Date.now() + LIFE_SECONDS * 1000) };
}

/** The name of the key that the token was issued to, if it is good for this job. */
export function keyOfToken({ redis }: Store, job: string, token: string): Promise<string | null> {
  return redis.get(recordOf(job, token)).catch(orUnavailable);
}
