import type { Redis } from 'ioredis';

const LOOKS = 10;

/**
 * Cuts a connection that owes a reply and has brought nothing for `ms`, which fails its commands.
 * ioredis's own timeouts go by the clock, so they also fail a command whose reply lies unread
 * because this process was paused. This counts looks instead, and a pause of any length is one look.
 */
export function cutWhenSilent(redis: Redis, ms: number): NodeJS.Timeout {
  let bytesRead = 0;
  let silentLooks = 0;
  function look(): void {
    if (redis.commandQueue.length === 0) return void (silentLooks = 0);
    const { stream } = redis;
    silentLooks = stream.bytesRead === bytesRead ? silentLooks + 1 : 0;
    ({ bytesRead } = stream);
    if (silentLooks < LOOKS) return;
    silentLooks = 0;
    stream.destroy(new Error(`no answer for ${ms / 1000} s.`));
  }
  return setInterval(look, ms / LOOKS).unref();
}
