import type { Signal } from '@preact/signals';
import type { z } from 'zod';
import { me } from '../lib/auth.js';
import { storedSignal } from '../lib/stored.js';

/** A stored signal for each key, and for each local folder, since those take turns on one port. */
export function storedForKey<T>(name: string, schema: z.ZodType<T>, initial: T): () => Signal<T> {
  const made = new Map<string, Signal<T>>();
  return () => {
    const owner = me().local?.folder ?? me().name;
    const stored = made.get(owner) ?? storedSignal(`${name}:${owner}`, schema, initial);
    made.set(owner, stored);
    return stored;
  };
}
